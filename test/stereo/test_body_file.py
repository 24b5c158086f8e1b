"""Defining a body keeps whatever people typed into the body file."""

import numpy as np
import pytest

from robocal_ros.errors import FileError
from robocal_ros.files.documents import read_document
from robocal_ros.stereo.bodies import Body, BodyFile
from robocal_ros.stereo.body_file import BodyStore

TYPED = """\
# The lab's drones
bodies:
  heavy:
    markers:
    - {position: [0.13, \N{MINUS SIGN}0.01, 0], color: 1}   # moved to the flight controller
"""


def body(colour):
    return Body.around(np.array([[0, 0, 0], [0.1, 0, 0.0]]), np.array([colour, colour]))


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_bodies_and_comments_that_were_typed_after_the_start_stay(tmp_path, saved):
    store = BodyStore(file := tmp_path / "bodies.yaml")
    file.write_bytes(saved(TYPED))
    for name, colour in (("light", 2), ("spare", 3), ("light", 4)):
        store.save(name, body(colour))
    bodies = read_document(file, BodyFile).bodies
    assert (list(bodies), bodies["light"].markers) == (["heavy", "light", "spare"], body(4).markers)
    assert bodies["heavy"].markers[0].position == (0.13, -0.01, 0)
    text = file.read_text()
    assert "# The lab's drones" in text and "# moved to the flight controller" in text and text.count("# end") == 1


def test_a_file_with_a_typing_error_is_not_replaced(tmp_path):
    store = BodyStore(file := tmp_path / "bodies.yaml")
    store.save("light", body(2))
    file.write_text(mistyped := TYPED.replace("color", "colur"))
    with pytest.raises(FileError, match="colur"):
        store.save("spare", body(3))
    assert file.read_text() == mistyped


def test_a_file_that_was_cut_short_is_made_whole_again(tmp_path):
    store = BodyStore(file := tmp_path / "bodies.yaml")
    store.save("light", body(2))
    file.write_bytes(file.read_bytes()[:-30])
    store.save("spare", body(3))
    assert list(read_document(file, BodyFile).bodies) == ["light", "spare"]
