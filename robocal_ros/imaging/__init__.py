"""Work on pixels. Nothing here knows of robots."""
