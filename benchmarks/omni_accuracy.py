"""How accurate the default omnidirectional calibration is, how often it succeeds, and what it refuses."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from benchmarks import DATA, Row, on_all_cores, without_data
from robocal_ros.errors import RefusedError
from robocal_ros.files.documents import read_field
from robocal_ros.omni.localisation.drift import misplacement
from robocal_ros.omni.localisation.locate import Locator
from robocal_ros.omni.mapping import Mapping
from robocal_ros.schema import Schema
from robocal_ros.sim.scenarios.omni import (
    ALTERATIONS,
    LEAGUE_FIELDS,
    MirrorCase,
    misread,
    random_case,
    real_cases,
    rendered_cases,
)

FIRST_SEED, TRIALS = 20000, 100
"""The defaults were chosen on other seeds."""
OWN_MAPPINGS = {"kassel": "8 to 14 cm", "hawking": "5 cm", "minho17": "15 cm"}


def mismeasured(case: MirrorCase, rng: np.random.Generator, deviation: float = 0.04) -> MirrorCase:
    """With a field file in which each size is off by a random number of metres."""

    def changed(sizes: Schema, *names: str) -> dict[str, float]:
        return {name: getattr(sizes, name) + rng.normal(0, deviation) for name in names}

    areas = {name: getattr(case.field, name) for name in ("penalty_area", "goal_area")}
    areas = {name: area.model_copy(update=changed(area, "depth", "width")) for name, area in areas.items()}
    sizes = changed(case.field, "length", "width", "centre_circle_radius")
    return replace(case, field=case.field.model_copy(update=areas | sizes))


def error(settings: dict, seed: int, case: MirrorCase) -> float:
    try:
        return 100 * case.error(case.calibrate(seed=seed, **settings).mapping)
    except RefusedError:
        return math.nan


def errors(cases: Iterable[MirrorCase], **settings: object) -> np.ndarray:
    """Centimetres; NaN where the calibration is refused."""
    return np.array(on_all_cores(partial(error, settings), count(), cases))


def summary(found: np.ndarray) -> str:
    accepted = found[~np.isnan(found)]
    spread = f", median {np.median(accepted):.1f} cm, worst {accepted.max():.1f} cm" if len(accepted) else ""
    return f"{len(accepted)} of {len(found)} accepted{spread}"


def measure() -> Iterator[Row]:
    seeds = range(FIRST_SEED, FIRST_SEED + 2 * TRIALS)
    cases, rng = on_all_cores(random_case, seeds[:TRIALS]), np.random.default_rng(0)
    yield Row("Random mirrors, venues and poses", summary(errors(cases)))
    yield Row("The same, with the wrong 'measured_to'", summary(errors(map(misread, cases))))
    yield Row("The same, with sizes off by about 4 cm", summary(errors(mismeasured(case, rng) for case in cases)))
    others = map(read_field, np.roll(LEAGUE_FIELDS, 1))
    mistaken = dict(zip(map(read_field, LEAGUE_FIELDS), others, strict=True))
    yield Row(
        "The same, with another league field", summary(errors(replace(c, field=mistaken[c.field]) for c in cases))
    )
    advised = errors(on_all_cores(partial(random_case, as_advised=True), seeds[TRIALS:]))
    yield Row("Others, near a corner of a penalty area", summary(advised))
    if DATA.is_dir():
        yield from external()
    else:
        yield without_data("Real and independently rendered images")


def external() -> Iterator[Row]:
    real, rendered, rng = list(real_cases(DATA)), list(rendered_cases(DATA)), np.random.default_rng(0)
    yield Row("Independent renderer, 0.5 to 6 m", summary(errors(rendered)))
    yield Row("The same, robot misplaced by 20 cm", summary(errors(case.misplaced(rng) for case in rendered)))
    yield Row("The same, with the wrong 'measured_to'", summary(errors(map(misread, rendered))))
    for case, centimetres in zip(real, errors(real), strict=True):
        own = OWN_MAPPINGS.get(case.name.split("_")[0])
        result = "refused" if math.isnan(centimetres) else f"{centimetres:.1f} cm"
        yield Row(f"Junctions in {case.name}", result, f"the team's: {own}" if own else "")
    for name, cases in (("real", real), ("rendered", rendered)):
        altered = errors(alter(case) for alter in ALTERATIONS.values() for case in cases)
        yield Row(f"{len(ALTERATIONS)} alterations of the {name} images", summary(altered))

    paper = errors(real + rendered, method="paper")
    yield Row("The paper's method from nothing, on the real and rendered images", summary(paper))

    centre, touchline = real[:2]
    locator = Locator(centre.calibrate(), centre.field)
    locator.hint(touchline.pose + np.array([0.5, 0.5, 0.3]))
    seen = locator.see(touchline.bgr)
    fix = locator.locate(seen)
    yield Row(
        f"{touchline.name}, located with {centre.name}", f"{100 * math.dist(fix.pose[:2], touchline.pose[:2]):.1f} cm"
    )
    junctions, drift = touchline.error(locator.mapping), misplacement(locator, seen, fix)
    yield Row("Its junctions with that calibration; its drift", f"{100 * junctions:.0f} cm; {100 * drift:.0f} cm")
    yield measured_distances(locator.mapping)

    fields = [*map(read_field, LEAGUE_FIELDS), *(case.field for case in real[1:])]
    both = real + rendered[:3]
    wrong = (replace(case, field=field) for case in both for field in fields if field.length != case.field.length)
    yield Row("The wrong field", summary(errors(wrong)))
    yield Row("A pose 1 to 3 m wrong", summary(errors(case.misplaced(rng, d) for case in both for d in (1, 2, 3))))


def measured_distances(mapping: Mapping) -> Row:
    table = np.genfromtxt(DATA / "omni/kassel_measured_distances.csv", delimiter=",", names=True)
    ring = np.column_stack([wave(np.linspace(0, math.tau, 90, endpoint=False)) for wave in (np.cos, np.sin)])
    found = [np.median(np.hypot(*mapping.to_ground(mapping.centre + r * ring).T)) for r in table["radius_px"]]
    ours, theirs = (", ".join(f"{distance:.2f}" for distance in row) + " m" for row in (found, table["distance_m"]))
    return Row("Distances at the radii that Kassel measured", ours, theirs)
