"""`robocal omni`."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robocal_ros.cli.options import JsonOption, with_settings
from robocal_ros.cli.source_options import SourceOptions
from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.omni.settings import LocatorSettings, MirrorCalibrationSettings, Pose
from robocal_ros.schema import Schema, from_text, validate

if TYPE_CHECKING:
    from collections.abc import Iterator

    from robocal_ros.arrays import Bytes

app = typer.Typer()

FieldOption = Annotated[str, typer.Option("--field", metavar="FIELD", help="A built-in field or a field file.")]
CalibrationArgument = Annotated[Path, typer.Argument(help="A file from `robocal omni calibrate`.")]


def _images(source_options: SourceOptions, source: Path) -> "Iterator[tuple[str, Bytes]]":
    from robocal_ros.imaging.decode import to_bgr

    return ((name, to_bgr(frame, used_bits_only=True)) for name, frame in source_options.frames(source))


class _GivenPose(Schema):
    pose: Pose


def _pose(text: str) -> tuple[float, ...]:
    try:
        return validate(_GivenPose, from_text(_GivenPose, {"pose": text})).pose
    except SettingError as error:
        raise typer.BadParameter(str(error)) from None


@app.command()
@with_settings
def calibrate(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Pictures, folders, videos or bags.")],
    field: FieldOption,
    pose: Annotated[list[str], typer.Option(metavar="X,Y,YAW", help="Where the robot stood; once for each image.")],
    out: Annotated[Path, typer.Option(help="The calibration file. Two pictures are written beside it.")],
    settings: MirrorCalibrationSettings,
    source_options: SourceOptions,
    previous: Annotated[Path | None, typer.Option(help="An earlier calibration to start from.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate from images taken at known poses: the first of each SOURCE, or all of a single one."""
    poses = [_pose(text) for text in pose]
    if len(sources) not in (1, len(poses)):
        raise typer.BadParameter(f"give one --pose for each of the {len(sources)} sources")
    from robocal_ros.files.documents import read_field
    from robocal_ros.files.outputs import check_document_path, spare_inputs
    from robocal_ros.files.saving import write_calibration
    from robocal_ros.omni.calibration import calibrate as omni
    from robocal_ros.omni.calibration.result import MirrorCalibration, read_calibration

    spare_inputs([*sources, field], [out])
    check_document_path(out, MirrorCalibration)
    markings, each = read_field(field), len(poses) // len(sources)
    images = [bgr for source in sources for _, bgr in islice(_images(source_options, source), each + (each > 1))]
    if len(images) != len(poses):
        raise SettingError(f"{sources[0]} does not hold exactly {len(poses)} images; give one --pose for each image")
    stations = [omni.PosedImage(*pair) for pair in zip(images, poses, strict=True)]
    calibration = omni.calibrate(stations, markings, settings, read_calibration(previous) if previous else None)
    write_calibration(out, calibration, omni.pictures(calibration, images[-1], markings))
    report = calibration.report.model_dump()
    found = dict(zip(("x", "y", "yaw"), report["poses"][0], strict=True))
    result = {"file": str(out), **found, "mount_yaw": calibration.mirror.mount_yaw, **report}
    print(json.dumps(result) if as_json else f"{calibration.summary()}; saved to {out}".replace("; ", "\n"))


@app.command()
def project(
    calibration: CalibrationArgument, pixels: Annotated[Path, typer.Argument(help="A CSV file with columns u and v.")]
) -> None:
    """Print x and y in the robot's frame for each pixel; nan above the horizon."""
    from robocal_ros.files.tables import read_columns, table_text
    from robocal_ros.omni.calibration.result import read_calibration

    mapping = read_calibration(calibration).mapping
    ground = mapping.to_ground(read_columns(pixels, "uv").numbers("uv", gaps=True))
    sys.stdout.writelines(table_text("x,y", "%.4f,%.4f", ground))


@app.command()
def export(
    calibration: CalibrationArgument, out: Annotated[Path, typer.Option(help="A .npy, .bin or .csv file.")]
) -> None:
    """Write a table of x and y in the robot's frame for every pixel of the image."""
    from robocal_ros.files.outputs import spare_inputs
    from robocal_ros.omni.calibration.ground_table import write_ground_table
    from robocal_ros.omni.calibration.result import read_calibration

    spare_inputs([calibration], [out])
    write_ground_table(out, read_calibration(calibration))


@app.command()
@with_settings
def locate(
    source: Annotated[Path, typer.Argument(help="A picture, folder, video or bag.")],
    calibration: Annotated[Path, typer.Option(help="A file from `robocal omni calibrate`.")],
    field: FieldOption,
    settings: LocatorSettings,
    source_options: SourceOptions,
    near: Annotated[str | None, typer.Option(metavar="X,Y,YAW", help="Roughly where the robot starts.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print the robot's pose on the field, and the ball in the robot's frame, for each frame."""
    hint = _pose(near) if near else None
    import numpy as np

    from robocal_ros.files.documents import read_field
    from robocal_ros.omni.calibration.result import read_calibration
    from robocal_ros.omni.localisation.ball import find_ball
    from robocal_ros.omni.localisation.drift import misplacement
    from robocal_ros.omni.localisation.locate import Locator

    locator = Locator(read_calibration(calibration), read_field(field))
    locator.hint(np.array(hint) if hint else None)
    lost, frames = [], 0
    for name, bgr in _images(source_options, source):
        frames += 1
        try:
            seen = locator.see(bgr)
            fix = locator.locate(seen)
        except RefusedError as error:
            lost.append(f"{name}: {error}")
            continue
        ball = find_ball(locator, seen, settings)
        result = {
            "source": name,
            **dict(zip(("x", "y", "yaw"), fix.pose.round(4).tolist(), strict=True)),
            "covariance": fix.covariance.tolist(),
            "fit": round(fix.fit, 3),
            "drift": round(misplacement(locator, seen, fix), 2),
            "ambiguous": bool(fix.alternatives),
            "alternatives": [other.round(4).tolist() for other in fix.alternatives],
            "ball": None if ball is None else dict(zip("xy", ball[:2].round(3).tolist(), strict=True)),
        }
        print(json.dumps(result) if as_json else _in_words(result))
    if lost:
        raise RefusedError(lost[0] if frames == 1 else f"no pose in {len(lost)} of {frames} frames, such as {lost[0]}")


def _in_words(result: dict[str, Any]) -> str:
    place = "x {:.2f} m, y {:.2f} m, yaw {:.3f} rad".format
    text = f"{result['source']}: {place(result['x'], result['y'], result['yaw'])}"
    if result["ambiguous"]:
        others = " or ".join(place(*other) for other in result["alternatives"])
        text += f" (the field's symmetry also allows {others}; --near settles it)"
    return text + (
        "; ball at x {x:.2f} m, y {y:.2f} m from the robot".format(**result["ball"]) if result["ball"] else ""
    )
