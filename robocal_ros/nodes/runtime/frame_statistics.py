"""What /diagnostics says of the frames that pass through a node."""

import time


class FrameStatistics:
    """The counts are since the node's start. The rate and the mean times are since the previous report."""

    def __init__(self) -> None:
        self.refused = self.dropped = 0
        self._start_period()

    def _start_period(self) -> None:
        self._frames = 0
        self._work = self._latency = self._age = 0.0
        self._since = time.monotonic()

    def answered(self, work: float, latency: float, age: float) -> None:
        """Count a frame. The seconds run to the end of the work: from its start, the publication, and the stamp."""
        self._frames += 1
        self._work += work
        self._latency += latency
        self._age += age

    def report(self) -> dict[str, float]:
        to_mean = 1e3 / max(self._frames, 1)
        values = {
            "rate (Hz)": round(self._frames / (time.monotonic() - self._since), 1),
            "work per frame (ms)": round(to_mean * self._work, 3),
            "latency (ms)": round(to_mean * self._latency, 3),
            "age (ms)": round(to_mean * self._age, 3),
            "dropped frames": self.dropped,
            "refused frames": self.refused,
        }
        self._start_period()
        return values
