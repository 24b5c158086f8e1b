"""Learning a venue's colours, light and scale from the robots in view."""
