"""`player`: publishes a simulated scene, or any SOURCE, as a camera would."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

import pydantic
from sensor_msgs.msg import Image, PointCloud2

from robocal_ros.arrays import Table
from robocal_ros.files.sources import read_frames
from robocal_ros.imaging.frame import BayerPattern, Frame
from robocal_ros.nodes.runtime.default_files import SCENES, TRUTH_TOPIC
from robocal_ros.nodes.runtime.messages import header_at, image_message, table_message
from robocal_ros.nodes.runtime.node import RESULTS, RobocalNode
from robocal_ros.schema import Schema
from robocal_ros.sim.flight_render import FlightScene
from robocal_ros.sim.scene import Scene
from robocal_ros.stereo.rig import FRAME

_MOST_LAG = 1.0  # Seconds by which a scene's clock may fall behind the node's, on a slow host, before it is set again.


class Exposure(NamedTuple):
    frames: dict[str, Frame]
    """By the camera's name; a single camera has none. One that has dropped out is missing."""
    truth: Table | None = None
    times: dict[str, float] | None = None
    """For cameras that are not synchronised: the scene's time of each frame. The truth is that of the earliest."""


class PlayerSettings(Schema):
    source: str = pydantic.Field(
        "", description=f"A picture, folder, video or bag, or a simulated scene: {', '.join(SCENES)}."
    )
    rate: float = pydantic.Field(30.0, ge=0.01, le=1000, description="Frames per second.")
    loop: bool = pydantic.Field(True, description="Start again at the end of the source.")
    bayer: Literal["", BayerPattern] = pydantic.Field("", description="Treat grey frames as this raw mosaic.")
    topic: str = pydantic.Field("", description="The image topic to play, in a bag that has several.")
    frame_id: str = pydantic.Field("camera", description="The frame in each image's header.")


def _exposure(scenes: dict[str, Scene], time: float) -> Exposure:
    free = {name: scene for name, scene in scenes.items() if isinstance(scene, FlightScene)}
    times = {name: time + scene.delay for name, scene in free.items()}
    shots = {name: scene.shot(times.get(name, time)) for name, scene in scenes.items()}
    frames = {
        name: shot.frame for name, shot in shots.items() if name not in free or free[name].is_running(times[name])
    }
    return Exposure(frames, next(iter(shots.values())).truth, times)


def _exposures(settings: PlayerSettings) -> Iterator[Exposure]:
    if settings.source in SCENES:
        made: Scene | dict[str, Scene] = resolve_name(SCENES[settings.source])()
        scenes = made if isinstance(made, dict) else {"": made}
        for index in count():
            yield _exposure(scenes, index / settings.rate)
    while True:
        played = 0
        for _, frame in read_frames(Path(settings.source), settings.bayer or None, settings.topic):
            played += 1
            yield Exposure({"": frame})
        if not settings.loop:
            return
        while played == 1:  # a single picture need not be decoded again
            yield Exposure({"": frame})


class Player(RobocalNode[PlayerSettings]):
    def __init__(self, **options: Any) -> None:
        super().__init__("player", **options)
        self._images: dict[str, Any] = {}
        self._truth: Any = None
        self._timer: Any = None
        self._epoch = self._played = 0
        self.start(PlayerSettings)

    def configure(self, settings: PlayerSettings) -> None:
        # A scene's time is counted in frames, so it cannot go on at another rate.
        harmless = {"frame_id"} if settings.source in SCENES else {"frame_id", "rate"}
        if self._timer is None or not self.changing <= harmless:
            self._open(settings)
        if self._timer is not None:
            self.destroy_timer(self._timer)
        self._timer = self.every(1 / settings.rate, self._play)

    def _open(self, settings: PlayerSettings) -> None:
        shots = _exposures(settings) if settings.source else iter(())
        self._next = next(shots, None)
        self._exposures = shots
        if settings.source in SCENES:
            self._truth = self._truth or self.create_publisher(PointCloud2, TRUTH_TOPIC, RESULTS)
        elif self._truth:
            self.destroy_publisher(self._truth)
            self._truth = None
        names = set(self._next.frames) if self._next else {""}
        for name in self._images.keys() - names:
            self.destroy_publisher(self._images.pop(name))
        for name in names - self._images.keys():
            self._images[name] = self.create_publisher(Image, f"{name}/image_raw".lstrip("/"), 2)

    def _play(self) -> None:
        if not self.settings.source:
            self.problems.report("nothing to play: set 'source'")
        elif self._next is None and self.settings.loop:  # after a damaged frame, play from the start again
            self._open(self.settings)
        # Waiting for a subscriber keeps the start of a source that is played once from being lost.
        if self._next is None or not any(images.get_subscription_count() for images in self._images.values()):
            return
        now, before = self.get_clock().now().nanoseconds, self._played
        self._played = now
        if now != before:  # or else simulated time stands still
            self.handle_frame(partial(self._publish, self._next, now))

    def _publish(self, exposure: Exposure, now: int) -> None:
        (frames, truth, times), self._next = exposure, None
        stamps = self._stamps(times, now) if times else dict.fromkeys(frames, now)
        for name, frame in frames.items():
            self._images[name].publish(image_message(header_at(stamps[name], name or self.settings.frame_id), frame))
        if truth is not None:
            header = header_at(next(iter(stamps.values())), FRAME if times else "field")
            self._truth.publish(table_message(header, truth))
        self._next = next(self._exposures, None)

    def _stamps(self, times: dict[str, float], now: int) -> dict[str, int]:
        """The stamps must be as far apart as the exposures, even if the frames are published late."""
        latest = round(max(times.values()) * 1e9)
        if abs(now - self._epoch - latest) > _MOST_LAG * 1e9:
            self._epoch = max(now - latest, -round(min(times.values()) * 1e9))
        return {name: self._epoch + round(time * 1e9) for name, time in times.items()}
