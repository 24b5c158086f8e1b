"""Small Size League robots and balls, seen from above."""
