"""The steps of the positioner: common instants, matched points, poses, and following them."""
