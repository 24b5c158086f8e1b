"""`stereo_positioner`: each camera's segments in, the poses of rigid bodies out."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from robocal_ros.errors import RefusedError, SettingError
from robocal_ros.files.clouds import table_from
from robocal_ros.files.storage import companion_path, errors_about, expand_home
from robocal_ros.nodes.runtime.inputs import best_effort
from robocal_ros.nodes.runtime.messages import header_at, nanoseconds_of
from robocal_ros.nodes.runtime.node import RobocalNode
from robocal_ros.nodes.runtime.problems import Severity
from robocal_ros.nodes.runtime.segments_input import SegmentsInput
from robocal_ros.nodes.runtime.services import Services
from robocal_ros.nodes.runtime.transforms import TransformOutput
from robocal_ros.nodes.stereo.outputs import BodyOutput, pose_message, scene_markers
from robocal_ros.stereo.body_file import BodyStore
from robocal_ros.stereo.positioner import UNNAMED, BodyState, Positioner
from robocal_ros.stereo.positioning.settings import PositionerSettings
from robocal_ros.stereo.rig import read_rig
from robocal_ros.stereo.warm_up import warm_up_positioner

_STATUS_PERIOD = 0.1  # Seconds between checks for a lost body, which a pilot must learn of at once.
_LOST = 0.25  # Seconds without a pose before a body is reported as lost. Shorter gaps are normal in flight.
_SILENT = 1.0  # Seconds without a frame before a camera is reported as silent.
_CAPTURE_TIMEOUT = 10.0  # Seconds that ~/define_body waits for its frames; enough for cameras at a few hertz.
_QUEUE = best_effort(8)  # Frames that may wait. Interpolation needs a frame's neighbours, so none should be dropped.
_HARMLESS = {"define_as", "identity_attitude", "path_length"}  # Settings that can change without a gap in the poses.


class StereoPositioner(RobocalNode[PositionerSettings]):
    def __init__(self, **options: Any) -> None:
        super().__init__("stereo_positioner", **options)
        self.load_kernels(warm_up_positioner)
        self._positioner: Positioner | None = None
        self._inputs: dict[str, SegmentsInput] = {}
        self._main = BodyOutput(self, "")
        self._outputs: dict[str, BodyOutput] = {}
        self._markers = self.create_publisher(MarkerArray, "markers", 1)
        self._transforms = TransformOutput(self)
        self._latest: dict[str, tuple[float, BodyState]] = {}  # each body's last state, and when it was published
        self._causes: dict[str, tuple[float, str]] = {}  # since when each lost body's cause is shown, and that cause
        self._sizes: dict[int, tuple[int, int]] = {}
        self.start(PositionerSettings)
        self._calls = Services(self, define_body=self._define_body)
        self.every(_STATUS_PERIOD, self._update_status)

    def configure(self, settings: PositionerSettings) -> None:
        if not settings.rig_file:
            self._positioner = None
        elif self._positioner and self.changing <= _HARMLESS:
            return
        else:
            store = BodyStore(_body_file(settings))
            positioner = Positioner(read_rig(Path(settings.rig_file)), store.bodies, settings)
            topics = {self.resolve_topic_name(f"{name}/segments") for name in positioner.names}
            if len(topics) < len(positioner.names):
                raise SettingError("two cameras read the same topic; check 'cameras' and the remappings")
            self._positioner, self._store = positioner, store
        self._subscribe()

    def _subscribe(self) -> None:
        names = self._positioner.names if self._positioner else ()
        if names != tuple(self._inputs):
            for camera in self._inputs.values():
                camera.close()
            self._inputs = {
                name: SegmentsInput(self, f"{name}/segments", partial(self._on_segments, index), qos=_QUEUE)
                for index, name in enumerate(names)
            }
        self._sizes, self._latest, self.status = {}, {}, {}
        self._offer_topics()

    def setting_files(self, settings: PositionerSettings) -> dict[str, Path]:
        return (
            {"rig_file": expand_home(settings.rig_file), "body_file": _body_file(settings)} if settings.rig_file else {}
        )

    def reload(self, name: str) -> None:
        """Bodies that have not changed are followed without a gap. Another rig starts everything afresh."""
        if name == "body_file":
            self._store.read()
            self._take_up_bodies()
        else:
            self._positioner = Positioner(read_rig(Path(self.settings.rig_file)), self._store.bodies, self.settings)
            self._subscribe()

    def _take_up_bodies(self) -> None:
        assert self._positioner
        self._positioner.set_bodies(self._store.bodies)
        self.status = {name: value for name, value in self.status.items() if name in self._store.bodies.bodies}
        self._offer_topics()

    def _offer_topics(self) -> None:
        names = self._positioner.bodies.bodies.keys() if self._positioner else set()
        for name in self._outputs.keys() - names:
            self._outputs.pop(name).close()
        for name in names - self._outputs.keys():
            self._outputs[name] = BodyOutput(self, f"bodies/{name}/")

    def _main_body(self, positioner: Positioner) -> str:
        return self.settings.body or next(iter(positioner.bodies.bodies), UNNAMED)

    def _on_segments(self, index: int, message: PointCloud2, size: tuple[int, int]) -> None:
        positioner = self._positioner
        assert positioner
        if self._sizes.get(index) != size:
            with errors_about(self._inputs[positioner.names[index]].frames.topic):
                positioner.rig.cameras[index].check_size(*size)
            self._sizes[index] = size
        for state in positioner.add(index, nanoseconds_of(message.header), table_from(message)):
            self._publish(state, state.name == self._main_body(positioner))

    def _publish(self, state: BodyState, is_main: bool) -> None:
        header, pose = header_at(state.stamp, self.settings.world_frame), pose_message(state.pose)
        # Without attitude the frame keeps the world's axes, so it gets another name than the body's own frame.
        child = self.frame_name(state.name if state.has_attitude else f"{state.name}_position")
        outputs = [self._main] * is_main + ([self._outputs[state.name]] if state.name in self._outputs else [])
        for output in outputs:
            output.publish(header, pose, state, child, self.settings.identity_attitude)
        self._transforms.publish(header, [(child, pose)])
        for output in outputs:
            output.extend_path(header, pose, state.stamp, self.settings.path_length)
        self._latest[state.name] = time.monotonic(), state

    def _update_status(self) -> None:
        """Publish diagnostics as soon as a problem begins or ends, and draw the markers."""
        positioner, now = self._positioner, time.monotonic()
        self._latest = {name: latest for name, latest in self._latest.items() if now - latest[0] < _LOST}
        problems = self._problems(positioner, now) if positioner else {"no rig: set 'rig_file'": Severity.ERROR}
        if self.problems.set_lasting(self, problems):
            self.publish_diagnostics()
        if positioner:
            self._draw(positioner)

    def _problems(self, positioner: Positioner, now: float) -> dict[str, Severity]:
        warnings = [
            f"{name} is silent: nothing arrives on {camera.frames.topic}; check its camera"
            for name, camera in self._inputs.items()
            if now - camera.frames.received_at > _SILENT
        ]
        if positioner.clocks.fault:  # the gaps may each be too short for the body to count as lost
            warnings.append(positioner.clocks.fault)
        for name in positioner.agreement.left_out:
            warnings.append(f"{name} misses the markers that the other cameras agree on; has it been moved?")
        problems = dict.fromkeys(warnings, Severity.WARNING)
        main, names = self._main_body(positioner), positioner.bodies.bodies.keys() or {UNNAMED}
        if main not in names:
            undefined = f"'body' is {main}, which is not defined; set 'define_as' to it and call ~/define_body"
            problems[undefined] = Severity.ERROR
        for name in names:
            if name in self._latest:
                self.status[name] = "tracked" if self._latest[name][1].has_attitude else "tracked, position only"
                self._causes.pop(name, None)
            else:
                self.status[name] = "lost"
                lost = f"{name} is lost, so it has no pose: {self._why_lost(positioner, name, now)}"
                problems[lost] = Severity.ERROR if name == main else Severity.WARNING
        return problems

    def _why_lost(self, positioner: Positioner, name: str, now: float) -> str:
        """The cause may change with every frame, so one is kept for a while."""
        if name not in self._causes or now - self._causes[name][0] > _SILENT:
            refusals = [camera.frames.problem for camera in self._inputs.values()]
            causes = filter(None, [*refusals, positioner.clocks.fault, positioner.agreement.fault])
            self._causes[name] = now, next(causes, positioner.trouble(name))
        return self._causes[name][1]

    def _draw(self, positioner: Positioner) -> None:
        states = [state for _, state in self._latest.values()]
        stamp = max((state.stamp for state in states), default=0) or self.get_clock().now().nanoseconds
        header = header_at(stamp, self.settings.world_frame)
        if self.is_drawing_due(self._markers):
            self._markers.publish(MarkerArray(markers=scene_markers(header, positioner, states)))
        for output in (self._main, *self._outputs.values()) if states else ():
            if self.is_drawing_due(output.paths):
                output.publish_path(header)

    async def _define_body(self) -> str:
        positioner, name = self._positioner, self.settings.define_as
        if not positioner:
            raise RefusedError("no body can be defined without a rig: set 'rig_file'")
        self._store.read_edits()
        positioner.start_capture(name)
        await self._calls.until(lambda: positioner.captured or positioner is not self._positioner, _CAPTURE_TIMEOUT)
        if positioner is not self._positioner:
            raise RefusedError("the parameters or the rig changed during the capture; call again")
        body = positioner.finish_capture()
        self._store.save(name, body)
        self.note_saved("body_file")
        self._take_up_bodies()
        gives = "position and attitude" if body.shows_attitude else "position only"
        return f"defined '{name}' from {len(body.markers)} markers, which give {gives}; saved {self._store.path}"


def _body_file(settings: PositionerSettings) -> Path:
    return expand_home(settings.body_file or companion_path(Path(settings.rig_file), "bodies", ".yaml")).absolute()
