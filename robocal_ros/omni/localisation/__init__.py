"""What runs on each frame: the robot's pose, the ball and the obstacles."""
