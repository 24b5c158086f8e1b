import io

import numpy as np
import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.tables import MAX_ROWS, read_columns, table_text
from robocal_ros.stereo.tables import read_pixels, read_samples


@pytest.fixture
def table(tmp_path):
    def saved(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return saved


def pixels(path, gaps=False):
    return read_columns(path, "uv").numbers("uv", gaps)


@pytest.mark.parametrize(
    "content",
    [
        b"u,v\n1.5,-2\n",
        b"\xef\xbb\xbfV, name, U\r\n-2, caf\xe9, 1.5\r\n\r\n",
        b"Pixels of robot 3\n\nu;v\n1,5;-2\n;\n",
        b'"u"\t"v"\r"1.5"\t"-2"',
        'u,v\n"1,5",\N{MINUS SIGN}2\n',
        "# u,v\n15e-1,-2.\n",
        "u (px),v [Pixels],mass (kg)\n1.5,-2,3\n",
        "u;v;mass\n\npx;[px];kg\n1,5;-2;3\n",
        'u,note,v\n1.5,"two\nlines, and a comma",-2\n',
        "u,v,note\n1.5,-2\n",
    ],
)
def test_reads_tables_as_people_save_them(table, content):
    assert pixels(table(content)).tolist() == [[1.5, -2]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("1,2\n", "header"),
        ("u,u,v\n1,2,3\n", "once"),
        ("u,v\n1,2\n3\n", "line 3: 'v' is missing"),
        ("u,v\n1,2\n3,\n", "line 3: 'v' is missing"),
        ("u,v\n1,5,2,5\n", "decimal commas"),
        ("title\nu,v\n" + "1,2\n\n" * 700 + "1,two\n3,4\n", "line 1403: 'v' is 'two'"),
        ("u,v\n1,nan\n", "line 2: 'v' is 'nan'"),
        ("u,v\n1,1e300\n", "line 2: 'v' is '1e300'"),
        ("u,v\n1," + "2" * 200_000, "not a CSV"),
        ('u,v,note\n1,2,"open\n3,4,\n', "quote"),
        ("u,v\npx,mm\n1,2\n", "line 2: 'v' is in 'mm'"),
        ("u,v (cm)\n1,2\n", r"line 1: 'v' is in '\(cm\)'"),
        ("u\tv\n998.5\t1\n1,204\t1\n997.5\t1\n", "line 3: 'u' is '1,204'.*thousands"),
        ("u;v\n998;1\n1.204;1\n", "line 3: 'u' is '1.204'.*thousands"),
        ("u;v\n1.204,5;1\n1.204;1\n2,5;1\n", "line 3: 'u' is '1.204'.*thousands"),
    ],
    ids=range(15),
)
def test_names_what_is_wrong(table, content, reason):
    with pytest.raises(FileError, match=f"t.csv: .*{reason}"):
        pixels(table(content))


def test_three_decimals_are_not_taken_for_thousands(table):
    assert pixels(table("u;v\n764,063;1,204\n998;2\n")).tolist() == [[764.063, 1.204], [998, 2]]


@pytest.mark.parametrize("rows", ["1.204,5;1\n2,5;1", "1,204.5;1\n2.5;1", "1\N{NO-BREAK SPACE}204,5;1\n2,5;1"])
def test_thousands_are_read_where_they_can_be_nothing_else(table, rows):
    assert pixels(table("u;v\n" + rows))[:, 0].tolist() == [1204.5, 2.5]


def test_a_row_with_gaps_keeps_its_place_and_an_empty_row_has_none(table):
    found = pixels(table("t,u,v\n,NA,NA\n0,1,2\n1,,\n,,\n\n2,nan, #N/A\n3,inf,4\n"), gaps=True)
    np.testing.assert_array_equal(found, [[np.nan] * 2, [1, 2], [np.nan] * 2, [np.nan] * 2, [np.nan, 4]])


def test_a_header_alone_is_an_empty_table(table):
    assert [part.shape for part in read_samples(table("u1,v1,u2,v2,x,y,z\n"))] == [(0, 2), (0, 3)]


def test_half_a_camera_is_not_ignored(table):
    with pytest.raises(FileError, match="'v3' is missing"):
        read_pixels(table("u1,v1,u2,v2,u3,w3\n1,2,3,4,5,6\n"), 3)


def test_too_many_rows_are_refused(table):
    with pytest.raises(FileError, match=f"limit of {MAX_ROWS} rows"):
        pixels(table(b"u,v\n" + b"1,2\n" * (MAX_ROWS + 1000)))


@pytest.mark.parametrize("seed", range(12))
def test_any_way_of_saving_gives_the_same_samples(table, seed):
    random = np.random.default_rng(seed)
    values = (random.normal(size=(random.integers(1, 1200), 9)) * 10.0 ** random.integers(-6, 4, 9)).round(9)
    values[1:, 4:6][random.random(len(values) - 1) < 0.2] = np.nan
    delimiter, newline = random.choice([",", ";", "\t", "; "]), random.choice(["\n", "\r\n", "\r"])
    mark, quote = random.choice([".", ","]) if delimiter != "," else ".", random.choice(["", '"'])
    rows = [[random.choice([name, name.upper()]) for name in ("u1", "v1", "u2", "v2", "u3", "v3", *"xyz")]]
    rows += [[repr(value).replace(".", mark).replace("nan", "") for value in row] for row in values.tolist()]
    order = random.permutation(9)
    lines = [delimiter.join(quote + row[place] + quote for place in order) for row in rows]
    for place in random.integers(0, len(lines), 5):
        lines.insert(place, random.choice(["", delimiter * 8]))
    found, points = read_samples(table(random.choice(["", "\ufeff"]) + newline.join(["Hall 2, día 1", *lines])))
    np.testing.assert_array_equal(found, values[:, 0:6:2] + 1j * values[:, 1:6:2])
    np.testing.assert_array_equal(points, values[:, 6:])


@pytest.mark.parametrize("rows", [0, 1, 1234])
def test_a_table_is_printed_as_numpy_prints_it(rows):
    values, expected = np.random.default_rng(rows).normal(size=(rows, 2)), io.StringIO()
    values[::7, 0] = np.nan
    np.savetxt(expected, values, "%.4f,%d", header="u,v", comments="")
    assert "".join(table_text("u,v", "%.4f,%d", values)) == expected.getvalue()
