# The parameters that are changed most, at their defaults. docs/camera.md lists all of them.
/**/camera_calibrator:
  ros__parameters:
    model: auto
    max_skew: 0.05
