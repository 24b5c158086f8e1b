"""`robocal stereo`."""

import json
import re
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robocal_ros.camera.settings import PairingSettings
from robocal_ros.cli.boards import TARGET_HELP, gathered_from, print_skipped, synchronised_frames, target_from
from robocal_ros.cli.options import JsonOption, with_settings
from robocal_ros.cli.progress import progress_bar
from robocal_ros.cli.source_options import SourceOptions, topic_list
from robocal_ros.errors import FileError, RefusedError
from robocal_ros.stereo.settings import FitSettings

if TYPE_CHECKING:
    from robocal_ros.stereo.calibration.result import RigFit, Size

app = typer.Typer()

RigArgument = Annotated[Path, typer.Argument(metavar="RIG", help="A file from `fit`, `board` or `wand`.")]
OutOption = Annotated[Path, typer.Option(help="The rig file. A report is drawn beside it.")]
SizeOption = Annotated[str, typer.Option(metavar="WxH[,WxH...]", help="Of all images, or of each camera's.")]
PER_CAMERA = "One for each camera, in order: a picture, folder, quoted pattern, video or bag"


def _sizes(text: str, cameras: int) -> list["Size"]:
    matches = [re.fullmatch(r"\s*([1-9]\d*)\s*x\s*([1-9]\d*)\s*", part.lower()) for part in text.split(",")]
    sizes = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(sizes) != len(matches) or len(sizes) not in (1, cameras):
        raise typer.BadParameter(f"give --size as 1280x720, once or for each of the {cameras} cameras")
    return sizes * (cameras // len(sizes))


def _levels(text: str) -> list[tuple[float, int]]:
    matches = [re.fullmatch(r"\s*(-?\d*\.?\d+)\s*:\s*(\d+)\s*", part) for part in text.split(",")]
    if not all(matches):
        raise typer.BadParameter("give --heights as metres and counts, such as 0.7:9,1.4:3")
    return [(float(match[1]), int(match[2])) for match in matches if match]


def _check_output(inputs: list[Path], out: Path) -> None:
    from robocal_ros.files.outputs import check_document_path, spare_inputs
    from robocal_ros.stereo.rig import Rig

    spare_inputs(inputs, [out])
    check_document_path(out, Rig)


def _save(fit: "RigFit", settings: FitSettings, out: Path, as_json: bool) -> None:
    from robocal_ros.files.saving import save_documents
    from robocal_ros.files.storage import companion_path
    from robocal_ros.stereo.calibration.report import report_png

    report = companion_path(out, "report", ".png")
    with progress_bar("training") as show:
        fit = fit.with_method(settings, lambda done, total: show(done, total, f"{done / total:.0%}"))
    save_documents({out: fit.rig}, {report: report_png(fit)})
    if as_json:
        print(json.dumps({"file": str(out), "report": str(report)} | fit.figures()))
    else:
        print(*fit.summary(), f"saved to {out}", f"picture: {report}", sep="\n")


@app.command()
@with_settings
def fit(
    samples: Annotated[Path, typer.Argument(help="A CSV file with u1,v1,u2,v2,x,y,z, and u3,v3... for more cameras.")],
    out: OutOption,
    settings: FitSettings,
    size: SizeOption = "",
    as_json: JsonOption = False,
) -> None:
    """Calibrate a rig, lenses included, from points of known place."""
    _check_output([samples], out)
    from robocal_ros.stereo.calibration.samples import fit_samples
    from robocal_ros.stereo.tables import read_samples

    pixels, points = read_samples(samples)
    _save(fit_samples(pixels, points, _sizes(size, pixels.shape[1]) if size else None), settings, out, as_json)


@app.command()
@with_settings
def board(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help=f"{PER_CAMERA}. Or one table of corners.")],
    out: OutOption,
    settings: FitSettings,
    pairing: PairingSettings,
    source_options: SourceOptions,
    target: Annotated[str, typer.Option(metavar="TARGET", help=TARGET_HELP)] = "",
    heights: Annotated[
        str, typer.Option(metavar="METRES:COUNT,...", help="The board lay level: 0.7:9,1.4:3 for nine and three views.")
    ] = "",
    size: SizeOption = "",
    cameras: Annotated[str, typer.Option(metavar="A,B,...", help="Which of a table's cameras. Default: all.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Calibrate a rig, lenses included, from a board that was held up, or laid at known heights."""
    _check_output(sources, out)
    levels = _levels(heights) if heights else []
    if settings.method != "geometric" and not levels:
        raise typer.BadParameter("a network needs points of known place; give --heights")
    if not re.fullmatch(r"(\d+(,\d+)+)?", cameras):
        raise typer.BadParameter("give --cameras as two or more ids, such as 0,1")
    import numpy as np

    from robocal_ros.camera.calibration.corner_table import read_corners
    from robocal_ros.camera.calibration.fixed_cameras import fixed_cameras
    from robocal_ros.files.tables import SUFFIXES
    from robocal_ros.stereo.calibration.result import RigFit

    stated = [height for height, count in levels for _ in range(count)]
    if sources[0].suffix.lower() in SUFFIXES:
        views, points = read_corners(sources[0], list(map(int, cameras.split(","))) if cameras else ())
        _check_count(stated, len(views))
        found = fixed_cameras(views, points, _sizes(size, len(views[0])), np.array(stated))
    else:
        printed, moments = target_from(target), synchronised_frames(source_options, sources, pairing)
        if levels:
            pictures = list(islice(moments, len(stated) + 1))
            _check_count(stated, len(pictures))
            moments = iter(pictures)
        gathered = gathered_from(moments, printed)
        print_skipped(gathered)
        used = [stated[number] for number in gathered.numbers] if levels else []
        found = fixed_cameras(gathered.views, printed, gathered.sizes, np.array(used))
    _save(RigFit.of(*found, has_origin=bool(levels)), settings, out, as_json)


def _check_count(heights: list[float], views: int) -> None:
    if heights and len(heights) != views:
        there = "more" if views > len(heights) else views
        raise RefusedError(f"--heights counts {len(heights)} views, but there are {there}")


@app.command()
def wand(
    recording: Annotated[Path, typer.Argument(help="A bag of each camera's segments, or a CSV file of t,camera,u,v.")],
    length: Annotated[float, typer.Option(min=0.02, max=10, help="Metres between the centres of its two markers.")],
    camera: Annotated[list[Path], typer.Option(help="The lens files, in the cameras' order.")],
    out: OutOption,
    topic: Annotated[str, typer.Option(metavar="A,B,...", help="The segments, in order. Default: by name.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Place cameras whose lenses are known, from a wand that was waved through the room."""
    _check_output([recording, *camera], out)
    import numpy as np

    from robocal_ros.files.camera_file import CameraFile
    from robocal_ros.files.foreign_cameras import read_cameras
    from robocal_ros.geometry.lens import pack
    from robocal_ros.stereo.calibration.recording import moving_pairs, read_recording
    from robocal_ros.stereo.calibration.wand import fit_wand

    every = [each for path in camera for each in read_cameras(path)]
    files = [each for each in every if isinstance(each, CameraFile)]
    if len(files) < max(len(every), 2):
        raise FileError("give --camera for each of two or more cameras, with files that state their image size")
    ends = moving_pairs(read_recording(recording, len(files), topic_list(topic)))
    lenses, sizes = np.array([pack(file.lens) for file in files]), [file.size for file in files]
    _save(fit_wand(ends, length, lenses, sizes), FitSettings(), out, as_json)


@app.command()
@with_settings
def origin(
    file: RigArgument,
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help=f"{PER_CAMERA}. Without --target, a recording of markers.")
    ],
    pairing: PairingSettings,
    source_options: SourceOptions,
    target: Annotated[str, typer.Option(metavar="TARGET", help="The board on the floor.")] = "",
    height: Annotated[float, typer.Option(min=0, max=10, help="Metres from the floor to the board or markers.")] = 0.0,
) -> None:
    """Set a rig's origin and up direction from a board, or three markers in an L, on the floor."""
    from robocal_ros.camera.calibration.fixed_cameras import first_shared_view
    from robocal_ros.files.saving import save_documents
    from robocal_ros.stereo.calibration.origin import on_board, on_markers
    from robocal_ros.stereo.calibration.recording import read_recording, still_blobs
    from robocal_ros.stereo.rig import read_rig

    rig = read_rig(file)
    if target:
        printed = target_from(target)
        gathered = gathered_from(islice(synchronised_frames(source_options, sources, pairing), 30), printed)
        rig.check_sizes(gathered.sizes)
        rig = on_board(rig, first_shared_view(gathered.views, printed), printed.points, printed.symmetries, height)
    elif len(sources) == 1:
        tracks = read_recording(sources[0], len(rig.cameras), topic_list(source_options.topic))
        rig = on_markers(rig, list(map(still_blobs, tracks)), height)
    else:
        raise typer.BadParameter("give --target with images of a board, or one recording of markers")
    save_documents({file: rig})
    print(*rig.summary(), f"saved to {file}", sep="\n")


@app.command()
def locate(
    file: RigArgument, pixels: Annotated[Path, typer.Argument(help="A CSV file with u1,v1,u2,v2, and u3,v3...")]
) -> None:
    """Print x,y,z for each row, or nan where the rays do not meet. A network adds `outside`: 1 beyond its samples."""
    import numpy as np

    from robocal_ros.files.tables import table_text
    from robocal_ros.stereo.rig import read_rig
    from robocal_ros.stereo.tables import read_pixels

    rig = read_rig(file)
    seen = read_pixels(pixels, len(rig.cameras))
    found = rig.locate(seen)
    mismatched = rig.check_agreement(seen, found.errors)
    if mismatched.any():
        print(f"{mismatched.sum()} rows are nan: their pixels are not of one point", file=sys.stderr)
    columns = np.where(mismatched[:, None], np.nan, found.positions)
    if rig.network:
        table = np.column_stack([columns, mismatched | ~found.inside])
        sys.stdout.writelines(table_text("x,y,z,outside", "%.6f,%.6f,%.6f,%d", table))
    else:
        sys.stdout.writelines(table_text("x,y,z", "%.6f,%.6f,%.6f", columns))
