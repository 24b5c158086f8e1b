from .calibration.calibrate import calibrate as calibrate
from .calibration.result import CalibratedCamera as CalibratedCamera
from .calibration.result import CameraCalibration as CameraCalibration
from .settings import CameraCalibrationSettings as CameraCalibrationSettings
from .targets.find import find_target as find_target
from .targets.target import Sighting as Sighting
from .targets.target import Target as Target
from .targets.target import parse_target as parse_target
