"""`robocal camera`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robocal_ros.camera.settings import CameraCalibrationSettings, PairingSettings
from robocal_ros.cli.boards import (
    TARGET_HELP,
    gathered_from,
    print_skipped,
    single_frames,
    synchronised_frames,
    target_from,
)
from robocal_ros.cli.options import JsonOption, with_settings
from robocal_ros.cli.source_options import SourceOptions, topic_list
from robocal_ros.errors import FileError, RefusedError

if TYPE_CHECKING:
    from robocal_ros.camera.targets.target import Target
    from robocal_ros.files.sources import LazyFrame

app = typer.Typer()

TargetOption = Annotated[str, typer.Option("--target", metavar="TARGET", help=TARGET_HELP)]
PerCameraArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE...",
        help="One for each camera, left first: a folder, a quoted pattern such as 'left*.png', a video or a bag. "
        "For one bag with all cameras, give --topic LEFT,RIGHT.",
    ),
]


def _check_outputs(inputs: Sequence[Path], out: Path, cameras: int) -> None:
    from robocal_ros.camera.calibration.saving import camera_paths
    from robocal_ros.files.outputs import spare_inputs

    spare_inputs(inputs, [out])
    camera_paths(out, cameras)


def _calibrate_and_save(
    moments: Iterable[Sequence["LazyFrame"]],
    target: "Target",
    settings: CameraCalibrationSettings,
    out: Path,
    name: str,
    as_json: bool,
) -> None:
    from robocal_ros.camera.calibration import calibrate as camera

    gathered = gathered_from(moments, target)
    try:
        calibration = camera.calibrate(gathered.views, target, gathered.sizes, settings)
    except RefusedError as error:
        raise RefusedError(f"{error}{gathered.skipped_in_brief()}") from None
    print_skipped(gathered)
    from robocal_ros.camera.calibration.report import report_png  # a refusal need not wait for Matplotlib
    from robocal_ros.camera.calibration.saving import camera_files, report_path
    from robocal_ros.files.saving import save_documents

    files = camera_files(calibration, out, name)
    save_documents(files, {report_path(out): report_png(calibration)})
    if as_json:
        where = {"file": str(out)} if len(files) == 1 else {"files": list(map(str, files))}
        print(json.dumps(where | {"report": str(report_path(out))} | calibration.figures()))
    else:
        print(*calibration.summary().split("; "), f"saved to {', '.join(map(str, files))}", sep="\n")
        print(f"picture: {report_path(out)}")


@app.command()
@with_settings
def calibrate(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Pictures, folders, videos or bags.")],
    target: TargetOption,
    out: Annotated[Path, typer.Option(help="The camera_info file. A report is drawn beside it.")],
    settings: CameraCalibrationSettings,
    source_options: SourceOptions,
    name: Annotated[str, typer.Option(help="The camera_name that the driver expects. Default: the file's.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Calibrate one camera's lens."""
    _check_outputs(sources, out, cameras=1)
    _calibrate_and_save(single_frames(source_options, sources), target_from(target), settings, out, name, as_json)


@app.command()
@with_settings
def stereo(
    sources: PerCameraArgument,
    target: TargetOption,
    out: Annotated[Path, typer.Option(help="NAME.yaml stands for NAME.left.yaml and NAME.right.yaml.")],
    settings: CameraCalibrationSettings,
    pairing: PairingSettings,
    source_options: SourceOptions,
    as_json: JsonOption = False,
) -> None:
    """Calibrate the lenses and relative poses of two or more cameras. A pair is rectified too."""
    board = target_from(target)
    _check_outputs(sources, out, cameras=max(len(sources), len(topic_list(source_options.topic)), 2))
    _calibrate_and_save(synchronised_frames(source_options, sources, pairing), board, settings, out, "", as_json)


@app.command()
@with_settings
def check(
    file: Annotated[Path, typer.Argument(help="A ROS, OpenCV or Kalibr calibration.")],
    source_options: SourceOptions,
    sources: Annotated[list[Path] | None, typer.Argument(metavar="[SOURCE...]", help="Images of the target.")] = None,
    target: Annotated[str | None, typer.Option(metavar="TARGET", help="What the images show.")] = None,
    camera: Annotated[int | None, typer.Option(min=1, help="Which of the file's cameras, counted from 1.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write that camera as a camera_info file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a calibration and, given images of a target, say whether it still fits the camera."""
    if bool(sources) != bool(target):
        raise typer.BadParameter("give both images and --target, or neither")
    if out:
        _check_outputs([file, *(sources or [])], out, cameras=1)
    from robocal_ros.camera.calibration.check import describe, in_words, measure
    from robocal_ros.files.foreign_cameras import UnsizedCamera, read_cameras
    from robocal_ros.files.saving import save_documents

    cameras = read_cameras(file)
    chosen = cameras[camera - 1 : camera] if camera else cameras
    if not chosen or (len(chosen) > 1 and (sources or out)):
        raise FileError(f"{file} holds {len(cameras)} cameras; choose one with --camera, from 1 to {len(cameras)}")
    gathered = (
        gathered_from(single_frames(source_options, sources), target_from(target)) if sources and target else None
    )
    if gathered:
        chosen = [read_cameras(file, gathered.sizes[0])[(camera or 1) - 1]]  # for a file that states no size
    figures = [describe(each) for each in chosen]
    if sources or out:
        if isinstance(one := chosen[0], UnsizedCamera):
            raise FileError(f"{file} does not state the image size; add image_width and image_height")
        if gathered and target:
            figures[0] |= measure(one, gathered, target_from(target))
            print_skipped(gathered)
        if out:
            save_documents({out: one})
    print(*map(json.dumps if as_json else in_words, figures), sep="\n")


@app.command("target")
def print_target(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)],
    out: Annotated[Path, typer.Option(help="A .pdf or .svg file, to be printed at 100 %.")],
    paper: Annotated[str | None, typer.Option(help="Such as A4 or Letter. Default: the smallest that fits.")] = None,
    inverted: Annotated[bool, typer.Option("--inverted", help="White circles on black.")] = False,
    marked: Annotated[bool, typer.Option("--marked", help="Four larger circles, which fix the order.")] = False,
) -> None:
    """Write a printable board at true scale."""
    board = target_from(target)
    from robocal_ros.camera.targets.printable import write_printable

    paper = write_printable(out, board, paper, inverted, marked)
    print(f"{out}: {board} on {paper}; print it at 100 %, and measure the scale bar")
