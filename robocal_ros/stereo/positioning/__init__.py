"""The steps of the positioner, whose module lists them in order."""
