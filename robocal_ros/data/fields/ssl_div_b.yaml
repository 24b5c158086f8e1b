# Small Size League, Division B.
length: 9.0
width: 6.0
line_width: 0.01
measured_to: line_centres
centre_circle_radius: 0.5
penalty_area: {depth: 1.0, width: 2.0}
goal: {depth: 0.18, width: 1.0}
margin: {touch_line: 0.3, goal_line: 0.3}
lines:
  - {start: [-4.5, 0], end: [4.5, 0]}
