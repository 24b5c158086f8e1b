"""`robocal overhead`."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robocal_ros.cli.options import JsonOption, with_settings
from robocal_ros.cli.source_options import SourceOptions
from robocal_ros.errors import FileError
from robocal_ros.overhead.calibration.settings import OverheadCalibrationSettings
from robocal_ros.overhead.settings import LocalizerSettings, SegmenterSettings

if TYPE_CHECKING:
    from robocal_ros.imaging.frame import Frame

app = typer.Typer()

_MAX_HELD_BYTES = 4 * 2**30  # --repeat keeps all frames in memory, so a long video is refused.
_DEFAULT_RADIUS = 20.0  # Pixels. Results are drawn at this size while no robot has shown the scale.


@app.command()
@with_settings
def detect(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Pictures, folders, videos or ROS bags.")],
    segmenting: SegmenterSettings,
    localizing: LocalizerSettings,
    source_options: SourceOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object per frame.")] = False,
    annotate: Annotated[
        Path | None, typer.Option(help="Draw the results: every frame into a folder, or the first into a .png or .jpg.")
    ] = None,
    save_venue: Annotated[Path | None, typer.Option(help="Save what was learnt, for --venue.")] = None,
    repeat: Annotated[int, typer.Option(min=1, help="For timing: load the frames, do N passes, print the last.")] = 1,
) -> None:
    """Print the robots and balls in each frame. No colour set-up is needed."""
    from robocal_ros.files.drawings import check_drawing_path, write_drawing
    from robocal_ros.files.outputs import check_document_path, spare_inputs
    from robocal_ros.files.storage import errors_about
    from robocal_ros.overhead import drawing
    from robocal_ros.overhead.detections import as_plain
    from robocal_ros.overhead.localizer import Localizer
    from robocal_ros.overhead.segmenter import Segmenter
    from robocal_ros.overhead.venue import VenueFile

    # The venue file is not among these, because --save-venue may bring it up to date.
    settings_files = localizing.camera_file, localizing.field, localizing.pattern, segmenting.samples_file
    spare_inputs([*sources, *settings_files], [annotate, save_venue])
    if save_venue:
        check_document_path(save_venue, VenueFile)
    if annotate and not _is_folder(annotate):
        spare_inputs([save_venue], [annotate])
        check_drawing_path(annotate)
    segmenter, localizer = Segmenter(segmenting), Localizer(localizing)
    frames: Iterable[tuple[str, Frame]] = (one for source in sources for one in source_options.frames(source))
    if repeat > 1:
        frames = list(_within_memory(frames))
    for passes_left in reversed(range(repeat)):
        for index, (name, frame) in enumerate(frames):
            with errors_about(name):
                detections = localizer.locate(segmenter.segment(frame), frame.width, frame.height)
            if passes_left:
                continue
            if annotate and (target := _picture_path(annotate, index, name)):
                radius = segmenter.scale * localizer.pattern.radius or _DEFAULT_RADIUS
                write_drawing(target, drawing.annotate(frame, detections, radius, localizer.camera, localizer.field))
            plain = as_plain(detections)
            print(json.dumps({"source": name, **plain}) if as_json else _as_text(name, plain), flush=True)
    if save_venue:
        segmenter.save(save_venue)


@app.command()
@with_settings
def calibrate(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A picture, folder, video or ROS bag.")],
    field: Annotated[str, typer.Option("--field", metavar="FIELD", help="A built-in field or a field file.")],
    out: Annotated[Path, typer.Option(help="The camera file. A picture of the result is written beside it.")],
    settings: OverheadCalibrationSettings,
    source_options: SourceOptions,
    camera: Annotated[Path | None, typer.Option(help="A camera file whose lens is used as it is.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the camera's pose and lens from the field lines in the first frame. Robots may be on the field."""
    from robocal_ros.files.documents import read_field
    from robocal_ros.files.outputs import check_document_path, spare_inputs
    from robocal_ros.files.saving import holds, write_calibration
    from robocal_ros.imaging.decode import to_bgr
    from robocal_ros.overhead.calibration import calibrate as overhead
    from robocal_ros.overhead.calibration.result import OverheadCalibration, read_lens

    # An earlier result may give its lens to the calibration that replaces it.
    spare_inputs([source, field, None if camera and holds(camera, OverheadCalibration) else camera], [out])
    check_document_path(out, OverheadCalibration)
    markings, (_, frame) = read_field(field), next(iter(source_options.frames(source)))
    bgr, lens = to_bgr(frame, used_bits_only=True), read_lens(camera, (frame.width, frame.height)) if camera else None
    calibration = overhead.calibrate(bgr, markings, settings, lens)
    write_calibration(out, calibration, overhead.pictures(calibration, bgr, markings))
    result = {"file": str(out), **calibration.model_dump(include={"pose"}), **calibration.report.model_dump()}
    print(json.dumps(result) if as_json else f"{calibration.summary()}; saved to {out}".replace("; ", "\n"))


def _within_memory(frames: Iterable[tuple[str, "Frame"]]) -> Iterator[tuple[str, "Frame"]]:
    held = 0
    for name, frame in frames:
        held += frame.data.size
        if held > _MAX_HELD_BYTES:
            raise FileError(f"--repeat holds at most {_MAX_HELD_BYTES >> 30} GiB of frames; give it fewer")
        yield name, frame


def _is_folder(target: Path) -> bool:
    return target.is_dir() or not target.suffix


def _picture_path(target: Path, index: int, name: str) -> Path | None:
    if _is_folder(target):
        return target / f"{index:06d}_{Path(name).stem}.png"
    return None if index else target


def _as_text(name: str, plain: dict[str, list[dict[str, Any]]]) -> str:
    lines = [
        f"{os.fsencode(name).decode(errors='replace')}: {len(plain['robots'])} robots, {len(plain['balls'])} balls"
    ]
    for row in plain["robots"] + plain["balls"]:
        line = f"  {row.get('team', 'ball'):6} {row.get('id', ''):>3}  u {row['u']:7.2f}  v {row['v']:7.2f}"
        if row["x"] is not None:
            line += f"  x {row['x']:+7.4f}  y {row['y']:+7.4f}"
        angle = "image_heading" if row["x"] is None else "yaw"
        line += f"  confidence {row['confidence']:.2f}" + (f"  {angle} {row[angle]:+.3f}" if angle in row else "")
        lines.append(line)
    return "\n".join(lines)
