"""Planar targets: what they are, how they are printed, and how they are found in an image."""
