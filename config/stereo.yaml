# The defaults of stereo.launch.py. docs/reference.md lists every parameter.
# Copy what you want to change into a file of your own, and pass it as params_file:=
/**/segmenter:
  ros__parameters:
    profile: markers
    led_threshold: 0

/**/stereo_positioner:
  ros__parameters:
    define_as: drone
    marker_spacing: 0.5
    max_skew: 0.05
    world_frame: world
    identity_attitude: false
    path_length: 300

/**/player:
  ros__parameters:
    rate: 60.0
