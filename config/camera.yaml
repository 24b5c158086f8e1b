# The defaults of camera.launch.py. docs/reference.md lists every parameter.
# Copy what you want to change into a file of your own, and pass it as params_file:=
/**/camera_calibrator:
  ros__parameters:
    model: auto
    max_skew: 0.05
