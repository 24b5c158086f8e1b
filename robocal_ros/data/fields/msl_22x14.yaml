# Middle Size League, 22 x 14 m.
length: 22.0
width: 14.0
line_width: 0.125
measured_to: outer_edges
centre_circle_radius: 2.0
penalty_area: {depth: 2.25, width: 6.9}
goal_area: {depth: 0.75, width: 3.9}
corner_arc_radius: 0.75
penalty_mark: 3.6
