"""Whatever the manual points to is there: pages, headings, pictures, source files and benchmarks."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
on_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    targets = (target.partition("#") for target in re.findall(r"\]\(([^):]+)\)", prose(page)))
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in targets]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]


@on_each_page
def test_every_link_leads_to_a_file_and_to_one_heading(page):
    assert not [file for file, _ in links(page) if not file.is_file()]
    assert not [(file.name, anchor) for file, anchor in links(page) if anchor and anchors(file).count(anchor) != 1]


def test_the_readme_links_to_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
    assert set((ROOT / "docs/pictures").iterdir()) <= {file for page in PAGES for file, _ in links(page)}


@on_each_page
def test_source_files_and_benchmarks_that_are_named_exist(page):
    folders = [ROOT / name for name in ("robocal_ros", "test", "benchmarks", "launch", "config")]
    paths = "".join(f"{path} {path}/ " for folder in folders for path in folder.rglob("*"))
    assert not [name for name in re.findall(r"`([\w/.]+\.(?:py|xml))`", prose(page)) if f"/{name} " not in paths]
    names = " ".join(re.findall(r"`python -m benchmarks ([a-z_ ]+)`", prose(page))).split()
    assert not [name for name in names if not re.search(rf"/benchmarks/{name}(_\w+)?\.py ", paths)]


def test_the_configuration_names_only_pages_that_exist():
    named = [
        name for file in (ROOT / "config").glob("*.yaml") for name in re.findall(r"docs/\w+\.md", file.read_text())
    ]
    assert named
    assert not [name for name in named if not (ROOT / name).is_file()]
