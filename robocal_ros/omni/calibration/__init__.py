"""From images of the field lines to a calibration of the mirror."""
