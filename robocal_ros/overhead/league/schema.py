"""The league's messages, which `data/league.proto` describes.

Generated Python code works only with some versions of protobuf, but a compiled descriptor set works with all of them.
So the classes are made from `data/league.binpb`, which `make proto` compiles from the .proto file.
"""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from robocal_ros.files.storage import BUILT_IN

_CLASSES = message_factory.GetMessages(FileDescriptorSet.FromString((BUILT_IN / "league.binpb").read_bytes()).file)
Wrapper: Any = _CLASSES["robocal_ros.league.Wrapper"]
TrackerWrapper: Any = _CLASSES["robocal_ros.league.TrackerWrapper"]

_ENUMS = Wrapper.DESCRIPTOR.file.enum_types_by_name
SOURCE_OTHER: int = _ENUMS["Source"].values_by_name["SourceOther"].number
TEAM_YELLOW: int = _ENUMS["Team"].values_by_name["TeamYellow"].number
TEAM_BLUE: int = _ENUMS["Team"].values_by_name["TeamBlue"].number
MILLIMETRES = 1000.0  # In a metre.
