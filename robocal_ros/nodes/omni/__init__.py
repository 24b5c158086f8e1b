"""The nodes that calibrate an omnidirectional camera and localise a robot with it."""
