# The parameters that most robots change, at their defaults. docs/omni.md lists all of them.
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
