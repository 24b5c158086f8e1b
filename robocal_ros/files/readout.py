"""The binning and the region of interest of sensor_msgs/CameraInfo, and what they do to a calibration."""

import numpy as np
import pydantic

from robocal_ros.arrays import Floats
from robocal_ros.errors import FileError
from robocal_ros.schema import Schema

Size = tuple[int, int]

# Of the sensor's sides. A principal point is this near the middle; one that is binned once too often is at 0.25.
_CENTRAL = 0.125
_LARGEST = 2**32 - 1  # What the message's fields can hold.


class RegionOfInterest(Schema):
    """In the sensor's pixels, before binning. A side of 0 is the whole side."""

    x_offset: int = pydantic.Field(0, ge=0, le=_LARGEST)
    y_offset: int = pydantic.Field(0, ge=0, le=_LARGEST)
    width: int = pydantic.Field(0, ge=0, le=_LARGEST)
    height: int = pydantic.Field(0, ge=0, le=_LARGEST)
    do_rectify: bool = False


class Readout(Schema):
    """Which of the sensor's pixels make the image. A binning of 0 is the same as 1."""

    binning_x: int = pydantic.Field(0, ge=0, le=_LARGEST)
    binning_y: int = pydantic.Field(0, ge=0, le=_LARGEST)
    roi: RegionOfInterest = RegionOfInterest()

    @property
    def _binning(self) -> Floats:
        return np.maximum([self.binning_x, self.binning_y], 1.0)

    @property
    def _offset(self) -> Floats:
        return np.array([self.roi.x_offset, self.roi.y_offset], float)

    @property
    def _image_from_sensor(self) -> Floats:
        """(3, 3). The centre of a binned pixel is the mean of the centres of the pixels that it joins."""
        first_centre = self._offset + (self._binning - 1) / 2
        return np.vstack([np.column_stack([np.diag(1 / self._binning), -first_centre / self._binning]), (0, 0, 1)])

    def conversion(self, stated: Size, matrix: Floats, actual: Size | None) -> tuple[Size, Floats]:
        """The size of the images, and the (3, 3) matrix that takes a calibration's pixels to theirs.

        ROS defines the `stated` size and the camera `matrix` as those of the whole sensor. But some drivers state
        one or both for the image. The `actual` size of the images, and the principal point, show which.
        """
        point, converted = matrix[:2, 2], (self._image_from_sensor @ matrix)[:2, 2]
        if stated == actual:
            middle, reach = np.divide(stated, 2), _CENTRAL * np.array(stated)
            is_sensors = not self._offset.any() and _only_first_is_near(converted, point, middle, reach)
            return stated, self._image_from_sensor if is_sensors else np.eye(3)
        middle = (self._image_from_sensor @ (*np.divide(stated, 2), 1))[:2]
        is_images = _only_first_is_near(point, converted, middle, _CENTRAL * np.divide(stated, self._binning))
        return self._image_size(stated, actual), np.eye(3) if is_images else self._image_from_sensor

    def _image_size(self, sensor: Size, actual: Size | None) -> Size:
        region = np.array([self.roi.width or sensor[0], self.roi.height or sensor[1]])
        if tuple(region) == actual == tuple(sensor // self._binning) and not self._offset.any():
            return actual  # the driver states the whole image as its region, in binned pixels
        width, height = region // self._binning
        if (self._offset + region > sensor).any() or not width * height:
            raise FileError(
                f"'roi' and the binning do not fit the calibrated size of {sensor[0]}x{sensor[1]}; "
                "state them in the pixels of the whole sensor, or leave them out"
            )
        return int(width), int(height)


def _only_first_is_near(first: Floats, second: Floats, middle: Floats, reach: Floats) -> bool:
    return bool((np.abs(first - middle) < reach).all() and not (np.abs(second - middle) < reach).all())
