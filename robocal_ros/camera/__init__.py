"""Lens and stereo calibration from a planar target."""
