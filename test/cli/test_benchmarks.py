import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import benchmarks
from benchmarks.__main__ import chosen


def test_a_first_word_stands_for_a_group_and_helpers_are_no_benchmarks():
    assert chosen(["wide_help", "wide"])[:2] == ["wide_help", "wide_camera"]
    assert "camera_speed" in chosen([])
    with pytest.raises(SystemExit, match=r"no benchmark 'interfaces'.*camera_speed"):
        chosen(["interfaces"])


def test_a_failure_hides_no_other_benchmark_but_sets_the_status(tmp_path):
    (folder := tmp_path / "benchmarks").mkdir()
    for name in ("__init__.py", "__main__.py"):
        shutil.copy(Path(benchmarks.__file__).with_name(name), folder)
    (folder / "broken.py").write_text("import no_such_module\ndef measure(): ...")
    (folder / "sound.py").write_text("\ndef measure(): yield 'what', 'result', ''")
    done = subprocess.run([sys.executable, "-m", "benchmarks"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[2:] == ["| broken | the rest | FAILED | |", "| sound | what | result |  |"]
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "failed: broken")
