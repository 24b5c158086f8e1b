"""From views of a target to calibrated lenses and their relative poses."""
