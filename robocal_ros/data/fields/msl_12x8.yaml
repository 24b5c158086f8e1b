# Middle Size League, 12 x 8 m.
length: 12.0
width: 8.0
line_width: 0.05
border_width: 0.1
measured_to: outer_edges
centre_circle_radius: 1.0
penalty_area: {depth: 1.5, width: 5.0}
goal_area: {depth: 0.5, width: 3.0}
corner_arc_radius: 0.5
penalty_mark: 2.0
