"""What all nodes share: the base node, parameters, inputs, services, diagnostics and transport."""
