import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.tables import read_rows
from robocal_ros.schema import Schema


class Pixel(Schema):
    u: float
    v: float


@pytest.mark.parametrize(
    "content",
    [
        b"u,v\n1.5,2\n",
        b"\xef\xbb\xbfV, name, U\r\n2, caf\xe9, 1.5\r\n\r\n",
        b"Pixels of robot 3\n\nu;v\n1,5;2\n;\n",
        b'"u"\t"v"\r"1.5"\t"2"',
    ],
)
def test_reads_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert read_rows(tmp_path / "t.csv", Pixel) == [Pixel(u=1.5, v=2)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"1,2\n", "header"),
        (b"u,u,v\n1,2,3\n", "once"),
        (b"u,v\n1,2\n3\n", "line 3: 'v' is missing"),
        (b"u,v\n1,5,2,5\n", "decimal commas"),
        (b"u,v\n1,two\n", "line 2: 'v' is 'two'"),
        (b"u,v\n1," + b"2" * 200_000, "not a CSV"),
    ],
    ids=range(6),
)
def test_names_what_is_wrong(tmp_path, content, reason):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(FileError, match=reason):
        read_rows(tmp_path / "t.csv", Pixel)
