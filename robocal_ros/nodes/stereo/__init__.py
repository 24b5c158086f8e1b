"""The node that turns the segments of fixed cameras into the poses of rigid bodies."""
