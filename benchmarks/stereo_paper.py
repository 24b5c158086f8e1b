"""Table II of the stereo paper, on its planes and between them; and how far a network's "known" can be believed."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import DATA, Row, median_seconds, without_data
from robocal_ros.stereo.calibration.samples import fit_samples
from robocal_ros.stereo.paper.gabp import fit_network
from robocal_ros.stereo.warm_up import warm_up_network

SEEDS = 5
PAPER = {
    "gabp": ("9.94 mm; x 1.4, y 1.9, z 9.8", "17 µs"),
    "bp": ("36.77 mm; x 16.5, y 17.4, z 29.2", "17 µs"),
    "geometric": ("19.25 mm", "5000 µs"),
}
PLANES, ON_PLANES, VOLUME = (f"rendered/stereo_{name}" for name in ("train", "test_planes", "test_volume"))
ELSEWHERE = {
    "trained through the volume": (VOLUME, PLANES),
    "real flight": ("stereo/drone_cam3_cam4_train", "stereo/drone_cam3_cam4_test"),
}


def read(name: str) -> tuple[np.ndarray, np.ndarray]:
    table = np.genfromtxt(DATA / f"{name}.csv", delimiter=",", names=True)
    pixels = np.column_stack([table[f"u{camera}"] + 1j * table[f"v{camera}"] for camera in (1, 2)])
    return pixels, np.column_stack([table[axis] for axis in "xyz"])


def accuracy(locators: list[Callable], name: str) -> str:
    pixels, points = read(name)
    gaps = 1e3 * np.abs([locate(pixels) - points for locate in locators])
    errors = np.linalg.norm(gaps, axis=2)
    means, (x, y, z) = errors.mean(axis=1), gaps.mean(axis=(0, 1))
    return (
        f"{means.mean():.2f} mm ({means.min():.2f} to {means.max():.2f}); x {x:.2f}, y {y:.2f}, z {z:.2f}; "
        f"variance {errors.var(axis=1).mean():.2f} mm²"
    )


def trust(networks: list, name: str) -> str:
    pixels, points = read(name)
    known = np.array([network.predictor.knows(pixels) for network in networks])
    errors = 1e3 * np.linalg.norm([network.predictor.predict(pixels) - points for network in networks], axis=2)[known]
    if not known.any():
        return "none"
    return (
        f"{known.mean():.1%}; their errors: mean {errors.mean():.1f}, 99 % within {np.quantile(errors, 0.99):.1f}, "
        f"worst {errors.max():.1f} mm"
    )


def speed(functions: list[Callable]) -> str:
    """The slowest of them."""
    pixels = np.tile(read(ON_PLANES)[0], (1000, 1))
    one = pixels[:1]
    single = max(median_seconds(lambda f=f: f(one), 2000) for f in functions)
    batch = max(median_seconds(lambda f=f: f(pixels), 5) for f in functions)
    return f"{1e6 * single:.1f} µs; in batches {len(pixels) / batch / 1e6:.1f} million points a second"


def table_two(method: str, locators: list[Callable]) -> Iterator[Row]:
    yield Row(f"{method}: on the planes", accuracy(locators, ON_PLANES), f"paper: {PAPER[method][0]}")
    yield Row(f"{method}: through the volume", accuracy(locators, VOLUME))
    yield Row(f"{method}: one point", speed(locators), f"paper: {PAPER[method][1]}")


def network_rows(method: str) -> Iterator[Row]:
    samples, began, began_cpu = read(PLANES), time.perf_counter(), time.process_time()
    networks = [fit_network(*samples, method, seed)[0] for seed in range(SEEDS)]
    seconds, cpu = (time.perf_counter() - began) / SEEDS, (time.process_time() - began_cpu) / SEEDS
    topologies = ", ".join(sorted({"-".join(map(str, network.topology)) for network in networks}))
    yield Row(f"{method}: fitting", f"{seconds:.1f} s, {cpu:.1f} s of CPU; {topologies}")
    yield from table_two(method, [network.predictor.predict for network in networks])
    yield Row(f"{method}: asking whether one point is known", speed([network.predictor.knows for network in networks]))
    yield Row(f"{method}: known on the planes", trust(networks, ON_PLANES))
    yield Row(f"{method}: known through the volume", trust(networks, VOLUME))
    for case, (training, test) in ELSEWHERE.items():
        networks = [fit_network(*read(training), method, seed)[0] for seed in range(SEEDS)]
        yield Row(f"{method}, {case}", accuracy([network.predictor.predict for network in networks], test))
        yield Row(f"{method}, {case}: known", trust(networks, test))


def measure() -> Iterator[Row]:
    if not DATA.is_dir():
        yield without_data("all")
        return
    warm_up_network()
    for method in ("gabp", "bp"):
        yield from network_rows(method)
    rig = fit_samples(*read(PLANES)).rig
    yield from table_two("geometric", [lambda pixels: rig.locate(pixels).positions])
