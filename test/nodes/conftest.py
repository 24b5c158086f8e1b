"""Each capability's nodes on simulated time, before cameras whose every habit a test can change."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import Trigger

from robocal_ros.demo.graph import FIRST_START, LocalGraph
from robocal_ros.files.documents import write_document
from robocal_ros.imaging.frame import Frame
from robocal_ros.nodes.runtime.messages import header_at, image_message, seconds_of
from robocal_ros.sim import camera as board
from robocal_ros.sim import omni, overhead
from robocal_ros.sim.flight import Flight
from robocal_ros.sim.flight_render import FlightScene

_PERIOD = 0.1


@dataclasses.dataclass
class Chain:
    """The cameras publish `frames`, and /clock runs, for as long as the graph is waited on."""

    name: str
    graph: LocalGraph
    frames: dict[str, Frame]
    output: tuple[Any, str]
    service: str
    file: Path
    """What `service` writes."""
    prepare: Callable[[], object] = lambda: None
    """Makes a saving node that has just started ready for `service`."""
    nodes: dict[str, dict] = dataclasses.field(default_factory=dict)
    time: float = 1000.0
    stamp_offset: float = 0.0
    """Seconds by which the cameras' stamps are ahead of /clock."""
    burst: int = 1

    def start(self):
        for name, parameters in self.nodes.items():
            self.graph.start(name, use_sim_time=True, **parameters)
        self.answers, self._reports = self.graph.collect(*self.output), {}
        self.graph.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 100)
        self._clock, self._cameras = self.graph.node.create_publisher(Clock, "/clock", 1), {}
        self.plug_in(1)
        self.graph.node.create_timer(_PERIOD, self._expose)
        self.prepare()
        reply = self.call()
        assert reply.success, reply.message

    @property
    def saver(self):
        return self.service.partition("/")[0]

    def restart(self, name):
        self.graph.start(name, use_sim_time=True, **self.nodes[name])

    def plug_in(self, qos):
        self.unplug()
        self._cameras = {topic: self.graph.node.create_publisher(Image, topic, qos) for topic in self.frames}

    def unplug(self):
        for publisher in self._cameras.values():
            self.graph.node.destroy_publisher(publisher)
        self._cameras = {}

    def call(self):
        return self.graph.call(Trigger, self.service, timeout=FIRST_START)

    def works(self):
        """Waits for the answer to a frame that is yet to be taken."""
        since = self.time
        self.answers.clear()
        self.graph.wait(
            lambda: any(since < seconds_of(one.header) - self.stamp_offset <= self.time + 1e-6 for one in self.answers),
            "an answer",
            FIRST_START,
        )

    def reports(self, condition, what):
        """Waits for a node's next diagnostics that meet the condition."""
        self._reports.clear()
        self.graph.wait(lambda: any(map(condition, self._reports.values())), f"diagnostics with {what}", 60)
        return next(filter(condition, self._reports.values()))

    def complains(self, *words):
        def condition(report):
            return report["level"] != DiagnosticStatus.OK and all(each in report["message"] for each in words)

        return self.reports(condition, words)

    def _on_report(self, message):
        (status,) = message.status
        own = {
            "name": status.name,
            "level": status.level,
            "message": status.message,
            "stamp": seconds_of(message.header),
        }
        self._reports[status.name] = own | {value.key: value.value for value in status.values}

    def _expose(self):
        for _ in range(self.burst):
            self.time += _PERIOD / self.burst / 4  # in slow motion, so that a busy machine does not lose a body
            self._clock.publish(Clock(clock=header_at(round(self.time * 1e9), "").stamp))
            header = header_at(round((self.time + self.stamp_offset) * 1e9), "camera")
            for topic, publisher in self._cameras.items():
                with suppress(RuntimeError):  # Fast DDS may refuse a large message when the machine stalls
                    publisher.publish(image_message(header, self.frames[topic]))


@pytest.fixture(scope="session")
def put():
    """Sets a node's parameter, and returns the result."""

    def set_parameter(graph, node, name, value):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return graph.call(SetParameters, f"{node}/set_parameters", request).results[0]

    return set_parameter


def _overhead(graph, folder):
    frame = overhead.OverheadScene(overhead.hanging_camera(1600, 1120, 0.0062), robots=6).shot(0).frame
    output = PointCloud2, "tracks"
    chain = Chain("overhead", graph, {"image_raw": frame}, output, "overhead_calibrator/calibrate", folder / "c.yaml")
    place = {"camera_file": str(chain.file), "field": overhead.FIELD}
    calibrator = {"height": 6.0, "image_timeout": 60, "check_period": 0, **place}
    chain.nodes = {"segmenter": {}, "pattern_localizer": place, "overhead_calibrator": calibrator, "tracker": {}}
    return chain


def _omni(graph, folder):
    pose = [3.4, -1.4, 0.5]
    frame = Frame.from_array(omni.OmniScene().render(np.array(pose), np.array([2.0, -0.4])), "bgr8")
    output = PoseWithCovarianceStamped, "pose"
    chain = Chain("omni", graph, {"image_raw": frame}, output, "omni_calibrator/calibrate", folder / "c.yaml")
    shared = {"field": omni.FIELD, "calibration_file": str(chain.file)}
    chain.nodes = {
        "omni_calibrator": {"pose": pose, "image_timeout": 60, **shared},
        "omni_localizer": {"near": pose, **shared},
    }
    return chain


def _camera(graph, folder):
    scene = board.CameraScene()
    views = [scene.shot(stop * scene.period).frame for stop in range(6)]
    output = Image, "camera_calibrator/coverage"
    chain = Chain("camera", graph, {"image_raw": views[0]}, output, "camera_calibrator/calibrate", folder / "c.yaml")
    chain.nodes = {"camera_calibrator": {"target": board.TARGET, "calibration_file": str(chain.file)}}

    def show_the_board():
        for count, chain.frames["image_raw"] in enumerate(views, 1):
            graph.wait(lambda n=count: f"{n} views;" in graph.log("camera_calibrator"), "a view", FIRST_START)
        chain.frames["image_raw"] = views[0]  # a restarted node keeps whichever view it sees first

    chain.prepare = show_the_board
    return chain


def _stereo(graph, folder):
    flight = Flight(troubles=False)
    write_document(graph.folder / "rig.yaml", flight.rig)
    frames = {f"{name}/image_raw": FlightScene(flight, i).shot(0).frame for i, name in enumerate(("left", "right"))}
    chain = Chain("stereo", graph, frames, (PoseStamped, "pose"), "stereo_positioner/define_body", folder / "c.yaml")
    chain.nodes = {f"{name}/segmenter": {"profile": "markers"} for name in ("left", "right")}
    chain.nodes["stereo_positioner"] = {"rig_file": str(graph.folder / "rig.yaml"), "body_file": str(chain.file)}
    chain.prepare = chain.works
    return chain


@pytest.fixture(scope="module", params=[_overhead, _omni, _camera, _stereo], ids=lambda make: make.__name__[1:])
def running_chain(request, tmp_path_factory):
    with LocalGraph() as graph:
        chain = request.param(graph, tmp_path_factory.mktemp("saved"))
        chain.start()
        yield chain


@pytest.fixture
def chain(running_chain, without_internal_errors):
    """Calibrated and answering. The tests of a module share it, so each must leave it so."""
    running_chain.works()
    yield running_chain
    running_chain.works()
    without_internal_errors(running_chain.graph)
