"""Whether a picture keeps enough colour to read ids. Every code is valid, so a misread marker is another robot."""

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.imaging.colours import Colour, chromas
from robocal_ros.imaging.sampling import Raster, interpolate
from robocal_ros.overhead.colour_learning.learning import VenuePrior, expected_papers
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.detection.palette import choose_class

_MIN_COLOUR = 0.06
"""The chroma between a team marker and its most different id marker. Noise on a grey picture gives up to this."""
_SAME_PAPER = 0.2
"""Markers whose chromas differ by less than this share of their saturation show one colour."""
_MAX_SCATTER = 0.3
"""The id markers' median distance from their papers, over their saturation. Real frames stay under 0.2."""
_MAX_UNCLEAR = 0.05
"""The share of id markers that may lie near the boundary between two papers. Real frames have none there."""
_MIN_ROBOTS = 3
"""Fewer patterns with unreadable colours may be clutter, which is dropped without a refusal."""

_PALETTE_SIZE = 256
"""The most colours that a GIF or an indexed PNG has. A camera's picture has thousands."""
_PALETTE_HUE = np.radians(30)
"""How far a palette's colour may lie from a paper's hue and still stand for it: half way from yellow to green."""
_MARKER_HUE = np.radians(42)
"""The same for a marker, whose paper may itself be some way from the usual hue."""
_PALE = 0.2
"""The saturation below which a palette's colour stands for no paper."""
_VIVID = 0.6
"""The saturation above which a palette's colour is no mixture of two papers."""


def why_illegible(raster: Raster, found: Survey, prior: VenuePrior) -> str:
    """The cause and the remedy, or nothing if the ids can be read."""
    robots, candidates = len(found.plates.origins), len(found.candidates.origins)
    if not robots and candidates < _MIN_ROBOTS:
        return ""
    venue = found.reader.venue
    tints = (found.candidates if candidates >= _MIN_ROBOTS else found.plates).tints
    seen = chromas((tints * venue.level).reshape(-1, 3)).reshape(tints.shape[:2])
    papers = chromas(venue.palette)
    choices = np.array(
        [[choose_class(c, mask, papers) for c, mask in zip(row, prior.pattern.allowed, strict=True)] for row in seen]
    )
    labels, clarities = choices[..., 0].astype(np.int64), choices[..., 1]
    saturation = np.abs(seen).mean()
    from_team = np.abs(seen[:, 1:] - seen[:, :1])

    if np.median(from_team.max(axis=1)) < _MIN_COLOUR:
        return (
            "the robots' markers have too little colour to read their ids; use the camera's own colour or raw images, "
            "and raise its saturation if they look grey"
        )
    repeats_team = from_team.min(axis=1) < _SAME_PAPER * saturation
    palette = _palette_of(raster)
    if palette is not None and (
        robots < candidates or repeats_team.any() or not _palette_keeps_papers(palette, tints, labels, found, prior)
    ):
        return (
            f"the picture has only {len(palette)} colours, as a GIF does, which is too few to read the robots' ids; "
            "use the original images, or save them as full-colour PNG or JPEG"
        )
    scatter = np.median(np.abs(seen - papers[labels])[:, 1:])
    overlapping = (
        scatter > _MAX_SCATTER * np.median(np.abs(seen[:, 1:])) and np.mean(clarities[:, 1:] < 1) > _MAX_UNCLEAR
    )
    mostly_unread = candidates >= _MIN_ROBOTS and 3 * robots < candidates
    if overlapping or mostly_unread or repeats_team.mean() > 0.5:
        return (
            "the markers' colours are too blurred or too noisy to read the robots' ids; use raw images or less "
            "compression, and give the camera more light or more saturation"
        )
    return ""


def _palette_of(raster: Raster) -> Floats | None:
    """(n, 3): all the picture's colours, if they are as few as a palette's."""
    for stride in (16, 2):  # the coarse look is enough for nearly every camera
        colours = interpolate(raster, stride).reshape(3, -1).T.astype(float)
        _, firsts = np.unique(colours @ (1.0, 1e3, 1e6), return_index=True)
        if len(firsts) > _PALETTE_SIZE:
            return None
    return np.ascontiguousarray(colours[firsts])


def _palette_keeps_papers(palette: Floats, tints: Floats, labels: Ints, found: Survey, prior: VenuePrior) -> bool:
    """Whether every marker has kept its paper's hue, and no paper can have been merged into another.

    Markers cover few pixels, so a palette that is fitted to the picture often gives several papers one colour.
    The white is that of the lines, because a balance that is learnt from such markers would hide the damage.
    """
    white = found.ridges.white()
    papers = chromas(expected_papers(prior, white))
    seen = chromas((tints / white).reshape(-1, 3))[labels.ravel() != Colour.WHITE]
    if not _stands_for(seen, papers[labels[labels != Colour.WHITE]], _MARKER_HUE).all():
        return False
    used = np.bitwise_or.reduce(prior.pattern.allowed) >> np.arange(Colour.WHITE) & 1 > 0
    bright = palette[(palette / white).max(axis=1) > (tints / white).max(axis=2).min() / 2]
    offered = _stands_for(chromas(bright / white)[:, None], papers[: Colour.WHITE][used], _PALETTE_HUE)
    return bool(offered.any(axis=0).all() or np.abs(seen).min() > _VIVID)


def _stands_for(seen: Complexes, papers: Complexes, tolerance: float) -> Bools:
    return (np.abs(np.angle(seen * papers.conjugate())) < tolerance) & (np.abs(seen) > _PALE)
