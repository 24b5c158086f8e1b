# The defaults of omni.launch.py. docs/reference.md lists every parameter.
# Copy what you want to change into a file of your own, and pass it as params_file:=
# `field` has no default, because fields that are scaled copies of each other look alike: give it as a launch argument.
/**/omni_calibrator:
  ros__parameters:
    method: default
    mirrored: true
    mirror_height: 0.75

/**/omni_localizer:
  ros__parameters:
    field_frame: map
    robot_frame: base_link
    ball_radius: 0.11
