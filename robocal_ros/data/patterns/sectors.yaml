# Ußfeller's sector pattern (table 1). Metres and degrees, anticlockwise from the robot's front.
# White is the start feature. The id is the ordered pair of colours that follows it.
format_version: 1
radius: 0.09
team_marker_radius: 0.025
sectors:
  - {start_degrees: 30, end_degrees: 150}   # left
  - {start_degrees: 150, end_degrees: 270}  # back right
  - {start_degrees: 270, end_degrees: 390}  # front right
ids:
  0: [white, pink, green]
  1: [white, pink, cyan]
  2: [white, green, pink]
  3: [white, green, cyan]
  4: [white, cyan, pink]
  5: [white, cyan, green]
