"""`segmenter`: images in, segments out. All work on pixels happens in this process."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import pydantic
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from robocal_ros.files.storage import expand_home
from robocal_ros.imaging.decode import to_bgr
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.inputs import image_input
from robocal_ros.nodes.runtime.messages import picture_message, table_message
from robocal_ros.nodes.runtime.node import LATCHED, RESULTS, RobocalNode
from robocal_ros.nodes.runtime.process import release_memory
from robocal_ros.nodes.runtime.services import Services
from robocal_ros.overhead.drawing import class_picture
from robocal_ros.overhead.segmenter import Segmenter
from robocal_ros.overhead.settings import SegmenterSettings
from robocal_ros.overhead.warm_up import warm_up_segmenter
from robocal_ros.stereo.segmenter import MarkerSegmenter
from robocal_ros.stereo.warm_up import warm_up_markers

_LARGEST_CLASS_IMAGE = 2048  # Pixels a side. RViz shows it all the time, and publishing a larger one delays frames.


class SegmenterNodeSettings(SegmenterSettings):
    profile: Literal["league", "markers", "leds"] = pydantic.Field(
        "league", description="What to look for: robot patterns and balls, coloured markers, or bright LEDs."
    )
    carry: bool = pydantic.Field(True, description=SegmenterSettings.model_fields["carry"].description)
    led_threshold: int = pydantic.Field(
        0, ge=0, le=255, description="The level that an LED reaches. 0 takes it from each frame."
    )


class SegmenterNode(RobocalNode[SegmenterNodeSettings]):
    def __init__(self, **options: Any) -> None:
        super().__init__("segmenter", **options)
        self._segments = self.create_publisher(PointCloud2, "segments", RESULTS)
        self._info = self.create_publisher(CameraInfo, "segments_info", LATCHED)
        self._colour = self.create_publisher(Image, "image_color", 1)
        self._classes = self.create_publisher(Image, "image_classes", 1)
        self._learner = ThreadPoolExecutor(1)
        self._painter = ThreadPoolExecutor(1)
        self._painting: Future[None] | None = None
        self._announced: tuple[int, int, str] | None = None
        self._segmenter: Segmenter | MarkerSegmenter = Segmenter()
        self.start(SegmenterNodeSettings)
        profile, pattern = self.settings.profile, self.settings.pattern
        self.load_kernels(lambda: warm_up_segmenter(pattern) if profile == "league" else warm_up_markers(profile))
        Services(self, save=self._save, relearn=self._relearn)
        image_input(self, self._on_frame)

    def configure(self, settings: SegmenterNodeSettings) -> None:
        self.status = {}
        if settings.profile != "league":
            self._segmenter = MarkerSegmenter(settings.profile, settings.led_threshold)
            return
        venue = None if self.changing & {"pattern", "samples_file"} else self._segmenter.venue
        # A venue file need not exist yet, as ~/save will write it. It must exist if the node may not learn by itself.
        if not os.path.isfile(expand_home(settings.venue_file)) and (settings.adapt or venue):
            settings = settings.model_copy(update={"venue_file": ""})
        elif "venue_file" in self.changing:
            venue = None
        self._segmenter = Segmenter(settings, self._learner, venue)

    def destroy_node(self) -> None:
        self._painter.shutdown()
        self._learner.shutdown()
        super().destroy_node()

    def _on_frame(self, header: Header, frame: Frame) -> None:
        segments = self._segmenter.segment(frame)
        if self._announced != (frame.width, frame.height, header.frame_id):
            self._announced = frame.width, frame.height, header.frame_id
            self._info.publish(CameraInfo(header=header, width=frame.width, height=frame.height))
        self._segments.publish(table_message(header, segments))
        surveys = self.status.get("surveys")
        self.status |= {"segments": len(segments), **self._segmenter.status}
        if self.status.get("surveys") != surveys:
            self._learner.submit(release_memory)
        if self._painting and self._painting.done():
            finished, self._painting = self._painting, None
            finished.result()
        if not self._painting and any(
            wanted := (self.is_drawing_due(self._colour), self.is_drawing_due(self._classes))
        ):
            self._painting = self._painter.submit(self._paint, header, frame, *wanted)

    def _paint(self, header: Header, frame: Frame, colour: bool, classes: bool) -> None:
        if colour:
            self._colour.publish(picture_message(header, to_bgr(frame)))
        if classes:
            stride = -(-max(frame.width, frame.height) // _LARGEST_CLASS_IMAGE)
            self._classes.publish(picture_message(header, class_picture(self._segmenter.classes(frame, stride))))

    async def _save(self) -> str:
        self._segmenter.save(Path(self.settings.venue_file) if self.settings.venue_file else None)
        self.note_saved("venue_file")
        return f"saved {self.settings.venue_file}"

    async def _relearn(self) -> str:
        self._segmenter.forget()
        return "the venue will be learnt from the next frame"
