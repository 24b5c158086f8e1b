"""Whether a picture keeps enough colour to read ids. Every code is valid, so a misread marker is another robot."""

import numpy as np

from robocal_ros.arrays import Bools, Complexes, Floats, Ints
from robocal_ros.imaging.colours import Colour, chromas, classes_in
from robocal_ros.imaging.sampling import Raster, interpolate
from robocal_ros.overhead.colour_learning.learning import VenuePrior, expected_palette
from robocal_ros.overhead.colour_learning.survey import Survey
from robocal_ros.overhead.detection.marker_colours import choose_classes

_MIN_ROBOTS = 3  # Fewer patterns with unreadable colours may be clutter, which is dropped without a refusal.

# Too little colour, or too much blur and noise
_MIN_COLOUR = 0.06  # The chroma between a team marker and its most different id marker. Noise gives up to this.
_SAME_COLOUR = 0.2  # Two markers whose chromas differ by less than this share of their saturation look the same.
_MAX_SCATTER = 0.3  # The id markers' median distance from their classes, over their saturation. Real frames have 0.2.
_MAX_UNCLEAR = 0.05  # The share of id markers that may lie near the boundary of two classes. Real frames have none.

# Indexed pictures, such as GIF files
_MAX_INDEXED_COLOURS = 256  # The most that such a picture has. A camera's picture has thousands.
_INDEXED_HUE_ERROR = np.radians(30)  # One of its colours stands for a class within this: half way from yellow to green.
_MARKER_HUE_ERROR = np.radians(42)  # The same for a marker, whose paper may itself differ from the nominal hue.
_PALE_SATURATION = 0.2  # A paler colour stands for no class.
_VIVID_SATURATION = 0.6  # A stronger colour cannot be a mixture of two classes.


def why_illegible(raster: Raster, found: Survey, prior: VenuePrior) -> str:
    """The cause and the remedy, or an empty string if the ids can be read."""
    robots, candidates = found.robots.size, found.candidates.size
    if not robots and candidates < _MIN_ROBOTS:
        return ""
    venue = found.detector.venue
    colours = (found.candidates if candidates >= _MIN_ROBOTS else found.robots).net_colours
    seen = chromas(colours * venue.level)
    class_chromas = chromas(venue.palette)
    labels, clarities = choose_classes(seen, prior.pattern.colour_masks, class_chromas)

    from_team = np.abs(seen[:, 1:] - seen[:, :1])
    if np.median(from_team.max(axis=1)) < _MIN_COLOUR:
        return (
            "the robots' markers have too little colour to read their ids; use the camera's own colour or raw images, "
            "and raise its saturation if they look grey"
        )
    repeats_team = from_team.min(axis=1) < _SAME_COLOUR * np.abs(seen).mean()
    indexed = _indexed_colours(raster)
    if indexed is not None and (
        robots < candidates or repeats_team.any() or not _keeps_classes(indexed, colours, labels, found, prior)
    ):
        return (
            f"the picture has only {len(indexed)} colours, as a GIF does, which is too few to read the robots' ids; "
            "use the original images, or save them as full-colour PNG or JPEG"
        )
    scatter = np.median(np.abs(seen - class_chromas[labels])[:, 1:])
    is_scattered = scatter > _MAX_SCATTER * np.median(np.abs(seen[:, 1:]))
    overlapping = is_scattered and np.mean(clarities[:, 1:] < 1) > _MAX_UNCLEAR
    mostly_unread = candidates >= _MIN_ROBOTS and 3 * robots < candidates
    if overlapping or mostly_unread or repeats_team.mean() > 0.5:
        return (
            "the markers' colours are too blurred or too noisy to read the robots' ids; use raw images or less "
            "compression, and give the camera more light or more saturation"
        )
    return ""


def _indexed_colours(raster: Raster) -> Floats | None:
    """(n, 3): all the picture's colours, if they are as few as an indexed picture has."""
    for stride in (16, 2):  # the coarse look is enough for nearly every camera
        colours = interpolate(raster, stride).reshape(3, -1).T.astype(float)
        _, firsts = np.unique(colours @ (1.0, 1e3, 1e6), return_index=True)
        if len(firsts) > _MAX_INDEXED_COLOURS:
            return None
    return np.ascontiguousarray(colours[firsts])


def _keeps_classes(indexed: Floats, markers: Floats, labels: Ints, found: Survey, prior: VenuePrior) -> bool:
    """Whether every marker has kept the hue of its class, and no class can have been merged into another.

    Markers cover few pixels, so an indexed picture often gives several classes one colour. The white is that of the
    lines, because a white balance that is learnt from such markers would hide the damage.
    """
    white = found.white_samples.white()
    expected = chromas(expected_palette(prior, white))
    seen = chromas(markers / white)[labels != Colour.WHITE]
    if not _stands_for(seen, expected[labels[labels != Colour.WHITE]], _MARKER_HUE_ERROR).all():
        return False
    used = classes_in(prior.pattern.colour_masks)
    bright = indexed[(indexed / white).max(axis=1) > (markers / white).max(axis=2).min() / 2]
    offered = _stands_for(chromas(bright / white)[:, None], expected[used[used != Colour.WHITE]], _INDEXED_HUE_ERROR)
    return bool(offered.any(axis=0).all() or np.abs(seen).min() > _VIVID_SATURATION)


def _stands_for(seen: Complexes, expected: Complexes, tolerance: float) -> Bools:
    return (np.abs(np.angle(seen * expected.conjugate())) < tolerance) & (np.abs(seen) > _PALE_SATURATION)
