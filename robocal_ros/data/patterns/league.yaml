# The Small Size League's standard pattern. Metres, x forward and y left.
format_version: 1
radius: 0.085
team_marker_radius: 0.025
discs:
  - {x: 0.035, y: 0.054772, radius: 0.02}    # front left
  - {x: -0.054772, y: 0.035, radius: 0.02}   # back left
  - {x: -0.054772, y: -0.035, radius: 0.02}  # back right
  - {x: 0.035, y: -0.054772, radius: 0.02}   # front right
ids:
  0: [pink, green, pink, pink]
  1: [green, green, pink, pink]
  2: [green, green, pink, green]
  3: [pink, green, pink, green]
  4: [pink, pink, green, pink]
  5: [green, pink, green, pink]
  6: [green, pink, green, green]
  7: [pink, pink, green, green]
  8: [green, green, green, green]
  9: [pink, pink, pink, pink]
  10: [pink, green, green, pink]
  11: [green, pink, pink, green]
  12: [green, green, green, pink]
  13: [green, pink, pink, pink]
  14: [pink, green, green, green]
  15: [pink, pink, pink, green]
