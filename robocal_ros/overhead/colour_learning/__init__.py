"""Surveys: learning a venue's colours, light and scale from the robots in one frame, and checking those colours."""
