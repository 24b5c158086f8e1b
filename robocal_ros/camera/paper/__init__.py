"""The paper's population optimiser, and the methods that it is compared with."""
