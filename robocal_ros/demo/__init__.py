"""The demonstrations, and the graph of node processes that they run. The library does not import them."""
