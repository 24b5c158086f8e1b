"""The picture of a rig: its cameras, and the held-out error through the volume."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from robocal_ros.geometry.lens import unproject_pixels
from robocal_ros.geometry.rigid import apply
from robocal_ros.stereo.calibration.result import RigFit

_MOST_DOTS = 4000  # More would hide each other, and be slow to draw.
_PANELS = (0, 1), (0, 2), (1, 2)  # The axes of the three views: from above, and from two sides.
# Shares of the figure. They are fixed, because a layout engine would draw the whole figure once more.
_GRID = {"left": 0.055, "right": 0.92, "top": 0.92, "bottom": 0.055, "hspace": 0.14, "wspace": 0.23}


def report_png(fit: RigFit) -> bytes:
    """The upper row shows the samples with the cameras, and the lower row the samples alone."""
    figure = Figure(figsize=(15, 10), dpi=100)
    figure.suptitle("\n".join(fit.summary()[:2]), fontsize=11)
    panels = figure.subplots(2, len(_PANELS), gridspec_kw=_GRID)
    rows = np.flatnonzero(np.isfinite(fit.samples.errors))
    rows = rows[:: len(rows) // _MOST_DOTS + 1]
    rows = rows[fit.samples.errors[rows].argsort()]
    points, errors = fit.samples.points[rows], 1e3 * fit.samples.errors[rows]
    for row, size in zip(panels, (7, 20), strict=True):
        for axes, (a, b) in zip(row, _PANELS, strict=True):
            dots = axes.scatter(points[:, a], points[:, b], size, errors, lw=0, vmin=0, vmax=np.quantile(errors, 0.98))
            axes.set(xlabel=f"{'xyz'[a]}, m", ylabel=f"{'xyz'[b]}, m")
            axes.set_aspect("equal", "datalim")
            axes.locator_params(nbins=6)
    for axes, shown in zip(panels[0], _PANELS, strict=True):
        _draw_cameras(axes, fit, list(shown))
    figure.colorbar(dots, figure.add_axes((0.935, 0.25, 0.015, 0.5)), label="held-out error, mm")
    content = io.BytesIO()
    figure.savefig(content, format="png", pil_kwargs={"compress_level": 1})
    return content.getvalue()


def _draw_cameras(axes: Any, fit: RigFit, shown: list[int]) -> None:
    """Draw each camera as a pyramid around the part of its image that the samples cover."""
    for number, (camera, pixels) in enumerate(zip(fit.rig.cameras, fit.samples.pixels.T, strict=True), 1):
        (left, right), (top, bottom) = (np.nanquantile(part, (0, 1)) for part in (pixels.real, pixels.imag))
        corners = np.array([left, right, right, left, left]) + 1j * np.array([top, top, bottom, bottom, top])
        eye = np.array(camera.pose.position)
        depth = 0.15 * np.linalg.norm(fit.samples.points.mean(axis=0) - eye)
        rim = apply(camera.pose.frame_from_camera, depth * unproject_pixels(camera.lens, corners))
        for line in (rim, *([eye, corner] for corner in rim)):
            axes.plot(*np.array(line)[:, shown].T, color="tab:red", linewidth=1)
        axes.annotate(str(number), eye[shown], (4, 4), textcoords="offset points")
