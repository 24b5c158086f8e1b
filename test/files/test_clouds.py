from array import array
from types import SimpleNamespace

import numpy as np
import pytest

from robocal_ros.errors import RobocalError
from robocal_ros.files.clouds import table_from

FLOAT32, MOST = 7, 2**32 - 1
U, V = ("u", 0, FLOAT32, 1), ("v", 4, FLOAT32, 1)


def cloud(fields=(U, V), values=range(8), **changes):
    described = [SimpleNamespace(name=name, offset=at, datatype=code, count=count) for name, at, code, count in fields]
    data = array("B", np.array(values, "<f4").tobytes())
    header = {"width": 4, "height": 1, "point_step": 8, "row_step": 32, "is_bigendian": False}
    return SimpleNamespace(fields=described, data=data, **header | changes)


@pytest.mark.parametrize(
    "message",
    [
        cloud(),
        cloud(row_step=0),
        cloud(width=2, height=2, row_step=16),
        cloud(width=2, height=2, row_step=32),
        cloud(width=2, height=2, row_step=20, values=[0, 1, 2, 3, 99, 4, 5, 6, 7, 99]),
        cloud(width=2, height=2, row_step=20, values=[0, 1, 2, 3, 99, 4, 5, 6, 7]),
        cloud(values=range(11)),
        cloud([("v", 4, FLOAT32, 0), ("u", 0, FLOAT32, 0)]),
        cloud([U, ("_", 4, 2, 4), ("v", 8, FLOAT32, 1), ("_", 12, 2, 4)], np.repeat(range(8), 2), point_step=16),
    ],
)
def test_points_are_read_however_they_are_laid_out(message):
    assert table_from(message)[["u", "v"]].tolist() == [(0, 1), (2, 3), (4, 5), (6, 7)]


def test_a_field_of_several_values_is_not_taken_for_one_number():
    table = table_from(cloud([U, ("v", 4, FLOAT32, 3)], width=2, point_step=16))
    assert table.dtype.names == ("u", "v[3]")
    assert table["v[3]"].tolist() == [[1, 2, 3], [5, 6, 7]]


@pytest.mark.parametrize("size", [{"width": 0}, {"height": 0}, {"width": 0, "height": MOST}])
def test_a_cloud_may_be_empty(size):
    assert len(table_from(cloud(values=[], **size))) == 0


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (cloud(width=MOST, height=MOST), "32 bytes for"),
        (cloud(width=5), "32 bytes for 5 x 1"),
        (cloud(width=0), "32 bytes for 0 x 1"),
        (cloud(width=1, height=2, row_step=MOST), "32 bytes for"),
        (cloud(point_step=0, width=MOST), "point_step is 0"),
        (cloud(point_step=MOST, width=0, values=[]), "point_step is"),
        (cloud([]), "no fields"),
        (cloud([U, ("v", MOST, FLOAT32, 1)]), "'v' ends beyond"),
        (cloud([U, ("v", 4, FLOAT32, MOST)]), "'v' ends beyond"),
        (cloud([U, ("v", 0, FLOAT32, 1)]), "'v' overlaps"),
        (cloud([U, ("u", 4, FLOAT32, 1)]), "'u' is there twice"),
        (cloud([U, ("v", 4, 0, 1)]), "unknown datatype 0"),
    ],
)
def test_an_impossible_header_is_named(message, cause):
    with pytest.raises(RobocalError, match=f"{cause}.*check its publisher"):
        table_from(message)
