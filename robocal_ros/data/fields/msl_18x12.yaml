# Middle Size League, 18 x 12 m.
length: 18.0
width: 12.0
line_width: 0.125
measured_to: outer_edges
centre_circle_radius: 2.0
penalty_area: {depth: 2.25, width: 6.5}
goal_area: {depth: 0.75, width: 3.5}
corner_arc_radius: 0.75
penalty_mark: 3.0
