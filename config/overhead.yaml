# The defaults of overhead.launch.py and tracker.launch.py. docs/reference.md lists every parameter.
# Copy what you want to change into a file of your own, and pass it as params_file:=
/**/segmenter:
  ros__parameters:
    profile: league
    adapt: true
    carry: true
    metric: k_nearest
    neighbours: 3
    residue_threshold: 0.0

/**/pattern_localizer:
  ros__parameters:
    blue_height: 0.15
    yellow_height: 0.15
    weights: ratio

/**/tracker:
  ros__parameters:
    timeout: 1.0
    balls: 1
    max_skew: 0.05

/**/league_bridge:
  ros__parameters:
    port: 10006
    tracked_port: 10010

/**/player:
  ros__parameters:
    rate: 30.0
    loop: true
