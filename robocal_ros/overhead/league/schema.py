"""The league's messages. They are described at run time, since generated code is tied to protobuf's version."""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

_PACKAGE = "robocal_ros.league"

_ENUMS = {
    "Source": "SourceUnknown SourceOther",
    "Team": "TeamUnknown TeamYellow TeamBlue",
    "Shape": """Undefined CenterCircle TopTouchLine BottomTouchLine LeftGoalLine RightGoalLine HalfwayLine CenterLine
        LeftPenaltyStretch RightPenaltyStretch LeftFieldLeftPenaltyStretch LeftFieldRightPenaltyStretch
        RightFieldLeftPenaltyStretch RightFieldRightPenaltyStretch""",
}
"""Values count from 0."""

_MESSAGES = {
    "Wrapper": "detection:DetectionFrame? geometry:Geometry? source:Source?",
    "DetectionFrame": """frame_number:uint32 t_capture:double t_sent:double camera_id:uint32 balls:Ball*
        robots_yellow:Robot* robots_blue:Robot* t_capture_camera:double?""",
    "Ball": "confidence:float area:uint32? x:float y:float z:float? pixel_x:float pixel_y:float",
    "Robot": """confidence:float robot_id:uint32? x:float y:float orientation:float? pixel_x:float pixel_y:float
        height:float?""",
    "Geometry": "field:FieldSize calib:Calibration*",
    "FieldSize": """field_length:int32 field_width:int32 goal_width:int32 goal_depth:int32 boundary_width:int32
        field_lines:Line* field_arcs:Arc* penalty_area_depth:int32? penalty_area_width:int32?
        center_circle_radius:int32? line_thickness:int32? goal_center_to_penalty_mark:int32? goal_height:int32?
        ball_radius:float? max_robot_radius:float? boundary_width_goal_line:int32?""",
    "Line": "name:string p1:Vector2 p2:Vector2 thickness:float type:Shape?",
    "Arc": "name:string center:Vector2 radius:float a1:float a2:float thickness:float type:Shape?",
    "Calibration": """camera_id:uint32 focal_length:float principal_point_x:float principal_point_y:float
        distortion:float q0:float q1:float q2:float q3:float tx:float ty:float tz:float
        derived_camera_world_tx:float? derived_camera_world_ty:float? derived_camera_world_tz:float?
        pixel_image_width:uint32? pixel_image_height:uint32?""",
    "TrackerWrapper": "uuid:string source_name:string? tracked_frame:TrackedFrame?",
    "TrackedFrame": "frame_number:uint32 timestamp:double balls:TrackedBall* robots:TrackedRobot*",
    "TrackedBall": "pos:Vector3 vel:Vector3? visibility:float?",
    "TrackedRobot": "robot_id:RobotId pos:Vector2 orientation:float vel:Vector2? vel_angular:float? visibility:float?",
    "RobotId": "id:uint32 team:Team",
    "Vector2": "x:float y:float",
    "Vector3": "x:float y:float z:float",
}
"""Fields count from 1. `?` is optional and `*` repeated; the others are required."""

_LABELS = {"?": "LABEL_OPTIONAL", "*": "LABEL_REPEATED"}


def _describe() -> FileDescriptorProto:
    file = FileDescriptorProto(name="robocal_ros/league.proto", package=_PACKAGE, syntax="proto2")
    for name, values in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), start=1):
            key, kind = text.rstrip("?*").split(":")
            field = message.field.add(name=key, number=number)
            field.label = FieldDescriptorProto.Label.Value(_LABELS.get(text[-1], "LABEL_REQUIRED"))
            family = "enum" if kind in _ENUMS else "message" if kind in _MESSAGES else kind
            field.type = FieldDescriptorProto.Type.Value(f"TYPE_{family.upper()}")
            if family != kind:
                field.type_name = f".{_PACKAGE}.{kind}"
    return file


_CLASSES = message_factory.GetMessages([_describe()])
Wrapper: Any = _CLASSES[f"{_PACKAGE}.Wrapper"]
"""A datagram of the vision protocol: millimetres, radians and Unix seconds."""
TrackerWrapper: Any = _CLASSES[f"{_PACKAGE}.TrackerWrapper"]
"""A datagram of the tracked protocol, in metres."""

SOURCE_OTHER, TEAM_YELLOW, TEAM_BLUE = 1, 1, 2
MILLIMETRES = 1000.0
