"""What runs on each frame: choosing the views that a calibration should use."""
