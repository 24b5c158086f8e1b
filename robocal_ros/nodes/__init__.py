"""The only code that imports ROS. A node converts, calls and publishes."""
