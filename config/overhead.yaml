# The defaults of overhead.launch.py. Copy what you want to change into a file of your own and pass it as params_file:=
# docs/overhead_reference.md describes each parameter.
/**/segmenter:
  ros__parameters:
    profile: league
    adapt: true
    metric: k_nearest
    neighbours: 3
    residue_threshold: 0.0

/**/pattern_localizer:
  ros__parameters:
    blue_height: 0.15
    yellow_height: 0.15
    weights: ratio

/**/player:
  ros__parameters:
    rate: 30.0
    loop: true
