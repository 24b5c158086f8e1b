"""Calibration of an omnidirectional camera from the lines of the field, and its use in play."""
