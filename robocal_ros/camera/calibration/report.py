"""The one-page picture of a calibration: residuals and uncertainty across each camera's image."""

import io
import textwrap
from typing import Any

import numpy as np

from robocal_ros.camera.calibration.result import CalibratedCamera, CameraCalibration
from robocal_ros.camera.calibration.uncertainty import pixel_deviations
from robocal_ros.geometry.held_out import rms

_MAX_ARROWS = 2500  # More would hide each other, and be slow to draw.
_LEVELS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10  # Pixels: the contour lines of the standard deviation.


def report_png(calibration: CameraCalibration) -> bytes:
    from matplotlib.figure import Figure  # It is slow to load, and a node may never draw a report.

    lines = textwrap.wrap(calibration.summary().replace("+-", "±"), 170)
    heading = 0.25 + 0.19 * len(lines)  # Inches.
    rows = len(calibration.cameras)
    figure = Figure(figsize=(15, heading + 4.2 * rows), dpi=100)
    top = 1 - heading / figure.get_figheight()
    figure.text(0.03, 1 - 0.12 / figure.get_figheight(), "\n".join(lines), va="top")
    panels = figure.subplots(rows, 3, squeeze=False, width_ratios=(1, 1.2, 0.7))
    figure.subplots_adjust(left=0.04, right=0.985, top=top - 0.07 / rows, bottom=0.11 / rows, hspace=0.3, wspace=0.17)
    for camera, (left, middle, right) in zip(calibration.cameras, panels, strict=True):
        _draw_residuals(left, camera)
        _draw_uncertainty(middle, camera)
        _draw_views(right, camera)
        for axes in (left, middle):
            axes.set(xlim=(0, camera.size[0]), ylim=(camera.size[1], 0), aspect="equal")
    content = io.BytesIO()
    figure.savefig(content, format="png", pil_kwargs={"compress_level": 1})
    return content.getvalue()


def _draw_residuals(axes: Any, camera: CalibratedCamera) -> None:
    step = 1 + len(camera.residuals) // _MAX_ARROWS
    at, residuals = camera.seen.pixel[::step], camera.residuals[::step]
    magnification = float(f"{camera.size[0] / 50 / max(camera.error, 1e-3):.1g}")
    arrows = {"angles": "xy", "scale_units": "xy", "scale": 1 / magnification, "cmap": "hsv", "width": 0.003}
    axes.quiver(at.real, at.imag, residuals.real, residuals.imag, np.angle(residuals), **arrows)
    axes.set_title(f"Held-out residuals, {magnification:g} times their length", fontsize=11)


def _draw_uncertainty(axes: Any, camera: CalibratedCamera) -> None:
    u, v = np.meshgrid(np.linspace(0, camera.size[0] - 1, 64), np.linspace(0, camera.size[1] - 1, 48))
    deviations = pixel_deviations(camera.lens, camera.covariance, (u + 1j * v).ravel(), camera.seen.pixel)
    shown = np.clip(np.nan_to_num(deviations, nan=np.inf), _LEVELS[0] / 2, 2 * _LEVELS[-1]).reshape(u.shape)
    filled = axes.contourf(u, v, np.log(shown), np.log(_LEVELS), cmap="RdYlBu_r", extend="both")
    axes.figure.colorbar(filled, ax=axes, ticks=np.log(_LEVELS), format=lambda value, _: f"{np.exp(value):.2g}")
    axes.plot(camera.seen.pixel.real, camera.seen.pixel.imag, "k.", markersize=1)
    axes.set_title("Standard deviation of the lens model, px", fontsize=11)


def _draw_views(axes: Any, camera: CalibratedCamera) -> None:
    errors = list(map(rms, camera.by_view(camera.residuals)))
    axes.stairs(errors, np.arange(len(errors) + 1) + 0.5, fill=True)
    axes.locator_params(axis="x", integer=True)
    axes.set_title("Held-out error of each view used, px", fontsize=11)
