# Small Size League, Division A.
length: 12.0
width: 9.0
line_width: 0.01
measured_to: line_centres
centre_circle_radius: 0.5
penalty_area: {depth: 1.8, width: 3.6}
goal: {depth: 0.18, width: 1.8}
margin: {touch_line: 0.3, goal_line: 0.6}
lines:
  - {start: [-6.0, 0], end: [6.0, 0]}
