"""A survey, with the check that the frame's colours are what its encoding says and are good enough to read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robocal_ros.imaging.colours import Colour
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import ENCODINGS, Frame
from robocal_ros.imaging.sampling import raster_of
from robocal_ros.overhead.colour_learning.channel_order import (
    MAX_BALL_EVIDENCE,
    ball_evidence,
    marker_evidence,
    patterns_that_fit,
)
from robocal_ros.overhead.colour_learning.learning import VenuePrior
from robocal_ros.overhead.colour_learning.legibility import why_illegible
from robocal_ros.overhead.colour_learning.survey import Survey, survey
from robocal_ros.overhead.pattern import BALL_RADIUS
from robocal_ros.overhead.settings import SegmenterSettings

# Evidence is the log of the odds that red and blue are not swapped.
_PRIOR_EVIDENCE = 0.25  # The stated encoding is believed where the picture fits both orders alike.
_SURE_EVIDENCE = MAX_BALL_EVIDENCE  # Balls cannot outweigh this much from the markers.
_MAX_BALL_AREA = 1.25  # Over a ball's. A swap turns loose blue markers orange, and they are larger than this.
_SWAP = str.maketrans("rb", "br")


class CheckedSurvey(NamedTuple):
    survey: Survey
    fault: str  # Why the frame's robots cannot be trusted, and the remedy; empty if they can.
    is_sure: bool = False  # Whether the evidence was so strong that more robots need not be checked.


def survey_and_check(frame: Frame, prior: VenuePrior, settings: SegmenterSettings) -> CheckedSurvey:
    """Check where a mosaic's greens are, whether red and blue are swapped, and whether the ids can be read."""
    encoding = ENCODINGS[frame.encoding]
    fitting = patterns_that_fit(frame) if encoding.family == "bayer" else []
    greens_misplaced = bool(fitting) and encoding.order not in fitting
    if greens_misplaced:
        frame = _with_pattern(frame, fitting[0])

    found = survey(raster_of(frame), prior, settings)
    evidence = marker_evidence(found, prior)
    fault = why_illegible(raster_of(frame), found, prior)
    in_doubt = evidence < _SURE_EVIDENCE and (greens_misplaced or found.candidates.size > 0)
    # Sectors are found by their colours, so a swap may hide them altogether.
    if in_doubt or prior.pattern.is_sectors:
        swapped = _with_red_and_blue_swapped(frame)
        other = survey(raster_of(swapped), prior, settings)
        robots, swapped_robots = found.robots.size, other.robots.size
        evidence += ball_evidence(_count_balls(frame, found), _count_balls(swapped, other))
        if prior.pattern.is_sectors:
            evidence += _SURE_EVIDENCE * (robots - swapped_robots)
        if greens_misplaced and evidence < 0:
            return CheckedSurvey(other, _swap_fault(frame))
        if evidence < -_PRIOR_EVIDENCE and (robots or swapped_robots):  # clutter alone refuses nothing
            # Colours that are unreadable both ways round say nothing of a swap.
            unreadable = why_illegible(raster_of(swapped), other, prior) if swapped_robots else fault
            return CheckedSurvey(found, unreadable or _swap_fault(frame))
    if greens_misplaced:
        return CheckedSurvey(found, _pattern_fault(frame, fitting[:1] if evidence else fitting))
    return CheckedSurvey(found, fault, evidence >= _SURE_EVIDENCE and not fault and found.robots.size > 0)


def _with_pattern(frame: Frame, pattern: str) -> Frame:
    return replace(frame, encoding=frame.encoding.replace(ENCODINGS[frame.encoding].order, pattern))


def _with_red_and_blue_swapped(frame: Frame) -> Frame:
    encoding = ENCODINGS[frame.encoding]
    if encoding.family == "bayer":
        return _with_pattern(frame, encoding.order.translate(_SWAP))
    return Frame.from_array(to_bgr(frame, used_bits_only=True), "rgb8")


def _count_balls(frame: Frame, found: Survey) -> int:
    result = found.detector.detect(raster_of(frame), np.ones(3), found.robots)
    areas = result.segments["area"][result.segments["color"] == Colour.ORANGE]
    largest = _MAX_BALL_AREA * np.pi * (BALL_RADIUS * found.detector.venue.scales[1]) ** 2
    return int(np.sum(areas < (largest or np.inf)))


def _pattern_fault(frame: Frame, patterns: Sequence[str]) -> str:
    encodings = [_with_pattern(frame, pattern).encoding for pattern in patterns]
    return (
        f"the Bayer pattern is wrong: the picture fits {' or '.join(patterns)}; give that to --bayer or the player's "
        f"'bayer', or have the driver send {' or '.join(encodings)}"
    )


def _swap_fault(frame: Frame) -> str:
    encoding = ENCODINGS[frame.encoding]
    order = encoding.order.translate(_SWAP)
    if encoding.family == "bayer":
        return _pattern_fault(frame, [order])
    if encoding.family == "colour":
        remedy = f"the picture fits {order}{8 * encoding.depth}; have its source say so, or swap the two channels back"
    else:
        remedy = "check the order of U and V, or of RGB and BGR, at the picture's source"
    return f"red and blue are swapped, which would swap the teams: {remedy}"
