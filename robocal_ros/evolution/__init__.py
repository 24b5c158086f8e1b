"""Population optimisers behind one interface: `minimise` takes any objective and any of the `optimisers`."""
