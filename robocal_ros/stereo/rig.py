"""Fixed, calibrated cameras: the rig file, and points in the room from their pixels."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from robocal_ros.arrays import Bools, Complexes, Floats
from robocal_ros.errors import ImageError, RefusedError
from robocal_ros.files.camera_file import Pose
from robocal_ros.files.documents import read_document
from robocal_ros.geometry.lens import CX, CY, TERMS, Lens, pack, unpack
from robocal_ros.geometry.rigid import compose, invert
from robocal_ros.geometry.triangulation import COVARIANCE, POSITION, pack_cameras
from robocal_ros.schema import Schema
from robocal_ros.stereo.located import Located, locate_points
from robocal_ros.stereo.network_file import Network
from robocal_ros.stereo.settings import Method

MOST_CAMERAS = 16  # More than a room needs. It bounds the columns of a table and the topics of a node.
FRAME = "world"
_NO_ORIGIN = "the rig does not know the origin and which way is up; show it the floor with `robocal stereo origin`"

# Checking that images and pixels belong to this rig
_OFF_CENTRE = 0.2  # Of the image's size. No camera's principal point is further than this from the middle.
_MEDIAN_ERROR_LIMIT = 4.0  # Times the pixel noise. A larger median reprojection error means that the rig is wrong.
_LEAST_ERROR_LIMIT = 1.0  # Pixels. The limit is never lower, as real markers are noisier than a calibration's data.
_OUTLIER = 4.0  # Times that limit. A single point with a larger error has pixels of different markers.


class RigCamera(Schema):
    image_size: tuple[pydantic.PositiveInt, pydantic.PositiveInt] | None = None
    """Width and height in pixels. It is unknown after a calibration from a table of samples."""
    sampled_to: tuple[float, float] = (0.0, 0.0)
    """The largest u and v in the calibration's data."""
    focal_length: tuple[pydantic.PositiveFloat, pydantic.PositiveFloat]
    principal_point: tuple[float, float]
    fisheye: bool = False
    distortion: Annotated[tuple[float, ...], pydantic.Field(min_length=TERMS, max_length=TERMS)] = (0.0,) * TERMS
    pose: Pose

    @classmethod
    def of(
        cls,
        lens: Floats,
        camera_from_world: Floats,
        image_size: tuple[int, int] | None,
        sampled_to: tuple[float, float] = (0.0, 0.0),
    ) -> "RigCamera":
        """From a packed lens and a (3, 4) pose in metres."""
        matrix, distortion, fisheye = unpack(lens)
        return cls(
            image_size=image_size,
            sampled_to=sampled_to,
            focal_length=matrix.diagonal()[:2].tolist(),
            principal_point=matrix[:2, 2].tolist(),
            fisheye=fisheye,
            distortion=distortion.tolist(),
            pose=Pose.of(invert(camera_from_world), FRAME),
        )

    @property
    def lens(self) -> Floats:
        """Packed for the kernels of `geometry.lens`."""
        (fx, fy), (cx, cy) = self.focal_length, self.principal_point
        return pack(Lens(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(self.distortion), self.fisheye))

    def check_size(self, width: int, height: int) -> None:
        """Without a stated size, the samples must fit into the image and the principal point be near its middle."""
        size = np.array([width, height])
        if self.image_size:
            fits = self.image_size == (width, height)
            made_for = "{}x{}".format(*self.image_size)
        else:
            centred = np.abs(self.lens[[CX, CY]] / size - 0.5) < _OFF_CENTRE
            fits = bool((centred & (self.sampled_to < size)).all())
            made_for = "about {:.0f}x{:.0f}".format(*np.maximum(2 * self.lens[[CX, CY]], self.sampled_to))
        if not fits:
            raise ImageError(
                f"the image is {width}x{height}, but the rig is calibrated for {made_for}; "
                "set the camera to that size, or calibrate again"
            )


class Rig(Schema, title="rig file"):
    format_version: Literal[1] = 1
    method: Method = "geometric"
    has_origin: bool = True
    """False until the floor has been shown. The world's frame is then the first camera's, whose z is not up."""
    held_out_error: pydantic.NonNegativeFloat = 0.0
    """Metres: the mean 3D error on data that were left out of the calibration."""
    pixel_noise: pydantic.PositiveFloat = 0.15
    """Pixels: the standard deviation along one image axis, from the calibration's residuals."""
    cameras: tuple[RigCamera, ...] = pydantic.Field(min_length=2, max_length=MOST_CAMERAS)
    network: Network | None = None
    """It gives the positions. The cameras are still needed to match markers across views, and for the covariance."""

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "Rig":
        if (self.network is None) != (self.method == "geometric"):
            raise ValueError("the methods gabp and bp need a 'network', and geometric has none")
        if self.network and self.network.inputs != 2 * len(self.cameras):
            raise ValueError("the 'network' is for another number of cameras; fit the rig again")
        return self

    @cached_property
    def packed(self) -> Floats:
        """The cameras, for the kernels of `geometry.triangulation`."""
        lenses = np.array([camera.lens for camera in self.cameras])
        return pack_cameras(lenses, invert(np.array([camera.pose.frame_from_camera for camera in self.cameras])))

    def with_changes(self, **changes: Any) -> "Rig":
        """A copy with other values. `model_copy` would keep the cached `packed`, which may be out of date."""
        return Rig(**{name: getattr(self, name) for name in Rig.model_fields} | changes)

    def in_frame(self, new_from_old: Floats) -> "Rig":
        """The same rig in a new world frame, given by a (3, 4) rigid motion."""
        if self.network:
            raise RefusedError("a network answers in the frame of its samples, so its origin cannot be moved")
        poses = [Pose.of(compose(new_from_old, camera.pose.frame_from_camera), FRAME) for camera in self.cameras]
        cameras = [camera.model_copy(update={"pose": pose}) for camera, pose in zip(self.cameras, poses, strict=True)]
        return self.with_changes(cameras=cameras, has_origin=True)

    def check_origin(self) -> None:
        if not self.has_origin:
            raise RefusedError(_NO_ORIGIN)

    def check_sizes(self, sizes: Sequence[tuple[int, int]]) -> None:
        if len(sizes) != len(self.cameras):
            raise RefusedError(f"the rig has {len(self.cameras)} cameras, but {len(sizes)} are given")
        for camera, size in zip(self.cameras, sizes, strict=True):
            camera.check_size(*size)

    def check_agreement(self, pixels: Complexes, errors: Floats) -> Bools:
        """(n,): the outliers among (n, cameras) pixels, given their (n,) reprojection errors in pixels.

        If most of the errors are large, the rig does not describe these cameras, and that is refused.
        """
        shared = np.isfinite(pixels).sum(axis=1) > 1
        errors = np.nan_to_num(errors, nan=np.inf)
        limit = max(_MEDIAN_ERROR_LIMIT * self.pixel_noise, _LEAST_ERROR_LIMIT)
        if shared.any() and (median := np.median(errors[shared])) > limit:
            swapped = np.nan_to_num(self.locate(pixels[:, ::-1].copy()).errors, nan=np.inf)
            if np.median(swapped[shared]) < limit:
                raise RefusedError("the cameras are swapped: their pixels fit the rig in the reverse order")
            raise RefusedError(
                ("the cameras' rays do not meet" if np.isinf(median) else f"the cameras' rays miss by {median:.1f} px")
                + "; they are other cameras than the rig's, in another order or image size, or have been moved"
            )
        return shared & (errors > _OUTLIER * limit)

    def summary(self) -> list[str]:
        lines = [
            "camera {}: at x {:.3f}, y {:.3f}, z {:.3f} m; fx {:.1f}, fy {:.1f}".format(
                number, *camera.pose.position, *camera.focal_length
            )
            for number, camera in enumerate(self.cameras, 1)
        ]
        return lines + [_NO_ORIGIN] * (not self.has_origin)

    def locate(self, pixels: Complexes) -> Located:
        """Points in the world's frame, from (n, cameras) pixels u + iv; NaN where a camera does not see the point."""
        table = locate_points(self.packed, pixels, self.pixel_noise)
        if self.network is None:
            return Located(table, None)
        # At the edge of its region, a network's error is far larger than on held-out samples.
        error = max(self.held_out_error, self.network.region.tolerance / 2)
        table[:, POSITION] = self.network.predictor.predict(pixels)
        table[:, COVARIANCE] += error**2 / 3 * np.eye(3).ravel()
        return Located(table, self.network.predictor.knows(pixels))


def read_rig(path: Path) -> Rig:
    return read_document(path, Rig)
