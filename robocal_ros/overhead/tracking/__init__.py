"""Several cameras' detections merged into one state with velocities."""
