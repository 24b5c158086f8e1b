"""The node that calibrates a lens or a stereo pair."""
