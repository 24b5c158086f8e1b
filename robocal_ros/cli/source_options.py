"""The options of every command that reads a SOURCE."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pydantic

from robocal_ros.schema import Schema

if TYPE_CHECKING:
    from robocal_ros.files.sources import LazyFrame, NamedFrames


def topic_list(text: str) -> list[str]:
    """The topics in the text of `--topic`, for a command that takes one for each camera."""
    return text.replace(",", " ").split()


class SourceOptions(Schema):
    bayer: Literal["", "rggb", "bggr", "gbrg", "grbg"] = pydantic.Field("", description="Grey frames are this mosaic.")
    topic: str = pydantic.Field("", description="The image topic, in a bag that has several.")

    @pydantic.field_validator("bayer", mode="before")
    @classmethod
    def _any_case(cls, name: str) -> str:
        return name.lower()

    def frames(self, source: Path) -> "NamedFrames":
        from robocal_ros.files.sources import read_frames

        return read_frames(source, self.bayer or None, self.topic)

    def lazy_frames(self, source: Path) -> "Iterator[LazyFrame]":
        from robocal_ros.files.sources import read_lazy_frames

        return read_lazy_frames(source, self.bayer or None, self.topic)
