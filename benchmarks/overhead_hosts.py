"""A match between two camera hosts and a tracker's host, over links that lose packets. It needs root."""

from collections.abc import Iterator

from benchmarks import Row
from test.support.hosts import LOSS, is_possible, play

_RESULT = "{tracked} of {frames} frames tracked, {multicast} multicast; robots {robots}; longest gap {silence:.2f} s"


def measure() -> Iterator[Row]:
    for images, what in ((True, "raw images through all nodes, in slow motion"), (False, "detections, in real time")):
        result = "skipped: it needs root, iproute2 and nftables"
        if is_possible():
            result = _RESULT.format(**play(6.0, images))
        yield Row(f"{LOSS} % of packets lost; {what}", result)
