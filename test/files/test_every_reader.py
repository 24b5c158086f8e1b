"""Whatever is done to a file, its reader gives what the file says, or refuses it in one line."""

import re
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from robocal_ros.camera.calibration.corner_table import read_corners
from robocal_ros.errors import RobocalError
from robocal_ros.files.camera_file import CameraFile, Pose
from robocal_ros.files.clouds import table_from
from robocal_ros.files.documents import document_bytes, read_document, read_field
from robocal_ros.files.foreign_cameras import read_cameras
from robocal_ros.geometry.lens import Lens, pack
from robocal_ros.imaging.carpet import CarpetColour
from robocal_ros.imaging.colours import Colour, ColourSamples
from robocal_ros.imaging.light import PROBE_COLUMNS, PROBE_ROWS
from robocal_ros.omni.calibration import result as omni
from robocal_ros.omni.mapping import PROFILE_RADII, Mapping
from robocal_ros.overhead.calibration import result as overhead
from robocal_ros.overhead.colour_learning.training import read_samples as read_colours
from robocal_ros.overhead.pattern import read_pattern_file
from robocal_ros.overhead.venue import Venue, read_venue, write_venue
from robocal_ros.stereo.bodies import Body, BodyFile
from robocal_ros.stereo.calibration.recording import read_recording
from robocal_ros.stereo.network_file import CUBIC_TERMS, Network, Region
from robocal_ros.stereo.rig import Rig, RigCamera
from robocal_ros.stereo.tables import read_samples

LITTER = [
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b"\xff", b",", b";", b":", b"-", b'"', b"#", b"[]", b"{}", b"~", b"x"),
    *(b"0", b"-1", b"1e999", b"nan", b".inf", b"9" * 30, b"9" * 5000, b"0x1f", b"2027-13-45", b"true", b"[[1]]"),
    *(b"*a", b"&a [*a]", b"!!int x", b"<<: 1", b"? [a]", b"{a: 1}"),
]


def lens(random):
    fx, fy, cx, cy = random.uniform(200, 600, 4)
    fisheye, terms = [(True, 4), (False, 5), (False, 8)][random.integers(3)]
    distortion = random.normal(size=8) * 10.0 ** random.integers(-9, 0, 8) * (np.arange(8) < terms)
    return Lens(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), distortion, fisheye)


def motion(random):
    return np.column_stack([Rotation.from_rotvec(random.normal(size=3)).as_matrix(), random.normal(size=3)])


def camera(random):
    name = random.choice(["left", "0123", "no", "1.50", "2027-01-04", "null", "cámara #1: a"])
    return CameraFile.of(name, (640, 480), lens(random), Pose.of(motion(random), "field"))


def overhead_camera(random):
    figures = dict(zip(("error", "ground_error", "uncertainty", "explained", "missing"), random.random(5), strict=True))
    report = overhead.OverheadReport(**figures, part="all", lens="given", height="given", assumed=["x is to the right"])
    return overhead.OverheadCalibration(**dict(camera(random)), report=report)


def mirror(random):
    tilt, perspective, stretch = random.normal(0, 0.02, (3, 2))
    mapping = Mapping((320.0, 240.0), 200.0, 0.7 - 0.6 * PROFILE_RADII**2, False, 0.1, tilt, perspective, stretch)
    report = omni.MirrorReport(
        method="x", poses=[(1, 2, 3)], error=1e-5, uncertainty=1, supported_range=(1, 6), explained=1
    )
    clear_from = random.random(omni.BEARINGS).round(1)
    return omni.MirrorCalibration(
        image_size=(640, 480), report=report, mirror=omni.Mirror.of(mapping), clear_from=clear_from
    )


def rig(random, cameras=3):
    return Rig(cameras=[RigCamera.of(pack(lens(random)), motion(random), (640, 480)) for _ in range(cameras)])


def network(random):
    def matrix(*shape):
        return random.normal(size=shape).round(1).tolist()

    shapes = {
        "leverage": (CUBIC_TERMS, CUBIC_TERMS),
        "numerators": (4, CUBIC_TERMS),
        "depths": (4, 4),
        "metric": (4, 4),
        "centre": [3],
    }
    region = Region(radius=1, tolerance=0.02, **{name: matrix(*shape) for name, shape in shapes.items()})
    return rig(random, 2).with_changes(method="bp", network=Network(layers=[matrix(3, 5), matrix(3, 4)], region=region))


def bodies(random):
    return BodyFile(bodies={name: Body.around(random.random((4, 3)), np.arange(4)) for name in ("on", "drone_2")})


def venue(random):
    def levels(*shape):
        return random.integers(1, 255, shape).astype(float)

    samples = ColourSamples(levels(20, 3), random.integers(len(Colour), size=20).astype(np.uint8))
    probes, carpet = levels(PROBE_ROWS * PROBE_COLUMNS, 3), CarpetColour(levels(3), 2.0)
    return Venue(64, 64, levels(3), levels(2, 2), levels(3), levels(len(Colour), 3), levels(3), carpet, probes, samples)


DOCUMENTS = {make.__name__: make for make in (camera, overhead_camera, mirror, rig, network, bodies)} | {
    "field": lambda random: read_field(random.choice(["msl_12x8", "ssl_div_b"])),
    "pattern": lambda random: read_pattern_file(random.choice(["league", "sectors"])),
}


def own(kind, random, path):
    """The content of a file of this kind, and its reader."""
    if kind == "venue":
        write_venue(path, venue(random))
        return path.read_bytes(), read_venue
    document = DOCUMENTS[kind](random)
    return document_bytes(document), lambda path: read_document(path, type(document))


def foreign(kind, random, path):
    matrix, terms = lens(random).matrix, random.normal(0, 0.1, 5)
    if kind == "ros":
        text = yaml.safe_dump(
            camera(random).model_dump(mode="json", exclude={"pose"}), sort_keys=False, default_flow_style=None
        )
    elif kind == "kalibr":
        entries = {"camera_model": "pinhole", "distortion_model": "radtan", "distortion_coeffs": terms[:4].tolist()}
        entries |= {"intrinsics": [500, 501, 320, 240], "resolution": [640, 480]}
        step = {"T_cn_cnm1": [*motion(random).tolist(), [0, 0, 0, 1]]}
        text = yaml.safe_dump({"cam0": entries, "cam1": entries | step}, default_flow_style=None)
    elif kind == "vins":
        text = "%YAML:1.0\n---\nmodel_type: PINHOLE\ndistortion_parameters: {k1: -0.2, k2: 0.1, p1: 0.01, p2: 0.02}\n"
        text += "projection_parameters: {fx: 500, fy: 501, cx: 320, cy: 240}\nimage_width: 640\nimage_height: 480\n"
    elif kind == "ost":
        entries = {"camera matrix": matrix, "distortion": terms, "rectification": np.eye(3), "projection": np.eye(3, 4)}
        text = "[image]\nwidth\n640\nheight\n480\n[left]\n"
        text += "".join(f"{key}\n{' '.join(map(str, value.flat))}\n" for key, value in entries.items())
    else:
        storage = cv2.FileStorage(kind, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
        for key, value in {"image_width": 640, "image_height": 480, "K": matrix, "D": terms}.items():
            storage.write(key, value)
        text = storage.releaseAndGetString()
    return text.encode(), lambda path: [each.lens for each in read_cameras(path)]


def table(kind, random, path):
    header, rows, read = {
        "samples": ("u1,v1,u2,v2,x,y,z", random.random((4, 7)).round(3).tolist(), read_samples),
        "corners": (
            "sync_index,cam_id,img_loc_x,img_loc_y,obj_loc_x,obj_loc_y",
            [(i // 2, i % 2, 10.5, 20, 0.1, 0.2) for i in range(4)],
            read_corners,
        ),
        "wand": ("t,camera,u,v", [(i // 2 / 50, i % 2, 10, 20) for i in range(12)], lambda p: read_recording(p, 2)),
        "colours": ("r,g,b,color", [(250, 100, 20, "orange"), (10, 20, 200, "Blue")], read_colours),
    }[kind]
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode(), read


OWN = dict.fromkeys([*DOCUMENTS, "venue"], own)
FOREIGN = dict.fromkeys(["ros", "kalibr", "vins", "ost", ".yml", ".xml", ".json"], foreign)
KINDS = OWN | FOREIGN | dict.fromkeys(["samples", "corners", "wand", "colours"], table)


def outcome(read, path, content):
    """None for a refusal."""
    path.unlink(missing_ok=True)  # some file systems wait for the disk when a file is overwritten
    path.write_bytes(content)
    try:
        return read(path)
    except RobocalError as error:
        assert path.name in str(error) and len(str(error).splitlines()) == 1 and len(str(error)) < 1500
        return None


def mutated(content, random):
    words = re.split(rb"([\w.+-]+)", content)
    place = int(random.integers(len(words) if random.random() < 0.5 else min(len(words), 80)))
    if random.random() < 0.2:
        del words[place : place + random.integers(1, 12)]
    else:
        words[place] = LITTER[random.integers(len(LITTER))]
    return b"".join(words)


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_document_comes_back_exactly(tmp_path, kind):
    for seed in range(12):
        document = DOCUMENTS[kind](np.random.default_rng(seed))
        (tmp_path / "file").write_bytes(document_bytes(document))
        assert read_document(tmp_path / "file", type(document)).model_dump() == document.model_dump()


def test_a_venue_comes_back(tmp_path):
    written = venue(np.random.default_rng(0))
    write_venue(tmp_path / "file", written)
    np.testing.assert_equal(read_venue(tmp_path / "file"), written)


@pytest.mark.parametrize("kind", OWN)
def test_our_files_are_refused_wherever_they_are_cut(tmp_path, kind):
    content, read = own(kind, np.random.default_rng(0), path := tmp_path / "file")
    assert outcome(read, path, content) is not None
    assert [n for n in range(len(content.rstrip())) if outcome(read, path, content[:n]) is not None] == []


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_that_is_cut_never_gives_another_lens(tmp_path, kind):
    content, read = foreign(kind, np.random.default_rng(0), path := tmp_path / "file")
    whole = outcome(read, path, content)
    assert whole
    for length in range(len(content)):
        lenses = outcome(read, path, content[:length]) or []
        np.testing.assert_equal(lenses, whole[: len(lenses)])


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_is_read_or_refused_in_one_line(tmp_path, kind):
    random = np.random.default_rng(0)
    content, read = KINDS[kind](kind, random, path := tmp_path / "file.csv")
    assert outcome(read, path, content) is not None
    assert sum(outcome(read, path, mutated(content, random)) is None for _ in range(80)) > 20


def test_a_cloud_with_any_header_is_viewed_within_its_bytes_or_refused():
    random, viewed = np.random.default_rng(0), 0
    for _ in range(1000):
        fields = [
            SimpleNamespace(name=str(name), datatype=int(random.integers(10)), offset=int(random.integers(12)), count=1)
            for name in random.choice(list("uvxyz"), random.integers(3))
        ]
        width, height, step, row_step = random.integers(0, (6, 3, 24, 48)).tolist()
        sizes = {"width": width, "height": height, "point_step": step, "row_step": row_step}
        cloud = SimpleNamespace(fields=fields, is_bigendian=False, data=bytes(64), **sizes)
        with suppress(RobocalError):
            assert table_from(cloud).nbytes == width * height * step <= 64
            viewed += 1
    assert viewed > 20
