"""An overhead camera's lens and pose, from the field lines in one image."""
