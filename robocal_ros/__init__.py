"""Real-time robot localisation and camera calibration for ROS 2."""
