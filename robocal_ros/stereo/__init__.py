"""A UAV's pose from two or more fixed cameras."""
