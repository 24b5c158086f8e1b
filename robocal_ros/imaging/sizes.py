"""A calibration holds only for images of the size that it was made with."""

from robocal_ros.errors import ImageError


def check_size(size: tuple[int, ...], made_for: tuple[int, int], source: str = "the calibration") -> None:
    """Sizes are width and height."""
    if size != made_for:
        raise ImageError(
            f"the image is {size[0]}x{size[1]}, but {source} is for {made_for[0]}x{made_for[1]}; "
            "set the camera to that size, or calibrate again"
        )
