"""The Small Size League's UDP protocols."""
