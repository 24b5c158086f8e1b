"""docs/reference.md has nothing missing and nothing stale, against the real nodes, commands and schemas."""

import re
import runpy
import socket
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args

import numpy as np
import pytest
import typer
import yaml
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_srvs.srv import Trigger

from robocal_ros.cli.main import command_tree
from robocal_ros.demo.graph import FIRST_START
from robocal_ros.files.camera_file import CameraFile
from robocal_ros.geometry.field import Field
from robocal_ros.imaging.frame import Frame
from robocal_ros.imaging.segments import SEGMENT
from robocal_ros.nodes import start
from robocal_ros.nodes.runtime.frame_statistics import FrameStatistics
from robocal_ros.nodes.runtime.messages import header_at, image_message, table_message
from robocal_ros.omni.calibration.result import MirrorCalibration
from robocal_ros.overhead.calibration.result import OverheadCalibration
from robocal_ros.overhead.detections import DETECTION
from robocal_ros.overhead.pattern import PatternFile
from robocal_ros.overhead.tracking.tracks import TRACK
from robocal_ros.overhead.venue import VenueFile
from robocal_ros.stereo.bodies import BodyFile
from robocal_ros.stereo.rig import Rig

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text()
NODES = re.findall(r"^### `(\w+)`$", REFERENCE, re.MULTILINE)
NAMESPACE = "/reference"


def section(heading, page=REFERENCE):
    return re.split(r"\n##+ ", re.split(rf"\n##+ {heading}\n", page)[1])[0]


def rows(text, first_column):
    """The cells of every table whose header begins with that column."""
    tables = re.findall(rf"^\| {first_column} \|.*\n.*\n((?:\|.*\n)+)", text + "\n", re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def value_in(cell):
    return yaml.safe_load(cell.strip("`"))


def example_in(text):
    return next((yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)), None)


def parameter_names():
    return {name for row in rows(REFERENCE, "Parameter") for name in names(row[0])}


# Nodes


@pytest.fixture
def node(name, graph):
    """The node's own class, in this process: ten processes would take several times as long."""
    node = resolve_name(start.NODES[name])(
        context=graph.node.context, namespace=NAMESPACE, start_parameter_services=False
    )
    graph.callback(node.destroy_node)
    graph.executor.add_node(node)
    return node


def set_parameters(node, **values):
    result = node.set_parameters_atomically([Parameter(name, value=value) for name, value in values.items()])
    assert result.successful, result.reason


def interfaces(node):
    """(name, role, type), without what every node has."""
    found = [(each.topic_name, "reads", each.msg_type) for each in node.subscriptions]
    found += [(each.service_name, "service", each.srv_type) for each in node.services]
    for each in node.publishers:
        latched = each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        found.append((each.topic_name, "latched" if latched else "publishes", each.msg_type))
    common = "/diagnostics", "/parameter_events"
    return {(name, role, kind.__name__) for name, role, kind in found if name not in common and "_type_d" not in name}


def bring_out(name, node, graph, folder):
    """Makes the node open the topics that depend on its parameters or its work. Returns whether that is done."""

    def publish(kind, topic, message):
        publisher = graph.node.create_publisher(kind, f"{NAMESPACE}/{topic}", 1)
        stamp = graph.node.get_clock().now
        graph.node.create_timer(0.02, lambda: publisher.publish(message(header_at(stamp().nanoseconds, "field"))))

    match name:
        case "camera_calibrator":
            set_parameters(node, stereo=True)
        case "player":
            set_parameters(node, source="sim_camera_pair")
        case "stereo_positioner":
            (folder / "bodies.yaml").write_text(yaml.safe_dump(example_in(section("Body file"))))
            rig = ROOT / "config/sim_flight_rig.yaml"
            set_parameters(node, rig_file=str(rig), body_file=str(folder / "bodies.yaml"))
        case "league_bridge":
            receiver = graph.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            receiver.bind(("127.0.0.1", 0))
            set_parameters(node, address="127.0.0.1", port=receiver.getsockname()[1], tracked_port=0)
        case "tracker":
            robot = np.zeros(1, DETECTION)
            robot[["kind", "id", "confidence"]] = 1, 3, 1.0
            publish(PointCloud2, "detections", lambda header: table_message(header, robot))
            return lambda: any("odometry" in each.topic_name for each in node.publishers)
        case "overhead_calibrator":
            set_parameters(node, field="ssl_div_b", image_timeout=60.0)
            black = Frame.from_array(np.zeros((64, 64, 3), np.uint8), "bgr8")
            publish(Image, "image_raw", lambda header: image_message(header, black))
            publish(CameraInfo, "camera_info", lambda header: CameraInfo(header=header))
            client = graph.node.create_client(Trigger, f"{NAMESPACE}/{name}/calibrate")
            graph.wait(lambda: client.service_is_ready() and node.count_publishers("camera_info"), "discovery")
            return client.call_async(Trigger.Request()).done
    return lambda: True


def test_every_executable_is_listed():
    assert {"robocal", *NODES} == distribution("robocal_ros").entry_points.names


@pytest.mark.parametrize("name", NODES)
def test_topics_and_services(name, node, graph, tmp_path):
    found, done = interfaces(node), bring_out(name, node, graph, tmp_path)
    graph.wait(lambda: found.update(interfaces(node)) or done(), f"the topics of {name}", FIRST_START)
    assert found == {
        (node.resolve_topic_name(each), role, kind)
        for cell, role, kind, _ in rows(section(f"`{name}`"), "Name")
        for each in names(cell)
        if each != "/tf" or find_spec("tf2_msgs")
    }


@pytest.mark.parametrize("name", NODES)
def test_parameters_with_their_defaults_and_ranges(name, node):
    found = {}
    for key, parameter in node.get_parameters_by_prefix("").items():
        if key in ("use_sim_time", "start_type_description_service"):
            continue
        descriptor = node.describe_parameter(key)
        numeric = re.match(r"(above )?-?\d", descriptor.additional_constraints) or type(parameter.value) in (int, float)
        assert descriptor.description, key
        assert bool(descriptor.integer_range or descriptor.floating_point_range) == bool(numeric), key
        found[key] = parameter.value, descriptor.additional_constraints.replace("'", "")
    assert found == {
        key: (value_in(default), re.sub("[`']", "", limits))
        for cell, default, limits, _ in rows(section(f"`{name}`"), "Parameter")
        for key in names(cell)
    }
    for file in (ROOT / "config").glob("*.yaml"):
        if values := yaml.safe_load(file.read_text()).get(f"/**/{name}"):
            assert values["ros__parameters"].keys() <= found.keys(), file
            set_parameters(node, **values["ros__parameters"])


def test_the_configuration_is_for_nodes_that_exist():
    text = "".join(file.read_text() for file in (ROOT / "config").glob("*.yaml"))
    assert set() < set(re.findall(r"^(\S+):\n +ros__parameters", text, re.MULTILINE)) <= {f"/**/{n}" for n in NODES}


def test_diagnostics():
    assert [names(row[0])[0] for row in rows(section("Diagnostics"), "Value")] == list(FrameStatistics().report())


@pytest.mark.parametrize(("heading", "layout"), {"Segments": SEGMENT, "Detections": DETECTION, "Tracks": TRACK}.items())
def test_point_fields(heading, layout):
    listed = {name: kind for cell, kind, _ in rows(section(heading), "Field") for name in names(cell)}
    assert listed == {name: layout[name].name for name in layout.names}


# Launch files and commands


@pytest.mark.distribution
def test_launch_arguments():
    text, found = section("Launch files"), {}
    defaults = {name: (row[1].strip("`'"), row[2]) for row in rows(text, "Argument") for name in names(row[0])}
    common = [name for name, (_, files) in defaults.items() if files == "all"]
    for file in (ROOT / "launch").glob("*.launch.py"):
        arguments = runpy.run_path(str(file))["generate_launch_description"]().get_launch_arguments()
        found[file.name] = {each.name: each.default_value[0].text for each in arguments}
    assert found == {
        names(file)[0]: {name: defaults.get(name, [""])[0] for name in common + names(own)}
        for file, _, own in rows(text, "Launch file")
    }
    used = {name for arguments in found.values() for name in arguments}
    assert defaults.keys() <= used <= defaults.keys() | parameter_names()


def commands(group=None, words=()):
    for name, command in (group or typer.main.get_command(command_tree())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command.params


def test_commands_with_their_arguments_and_options():
    found, listed = {}, {}
    for name, parameters in commands():
        options = {each.opts[0]: each.required for each in parameters if each.param_type_name == "option"}
        found[name] = [each.required for each in parameters if each.param_type_name == "argument"], options
    for usage, optional, _ in rows(section("Commands"), "Command"):
        name, arguments, required = re.fullmatch(r"`([a-z ]*[a-z])([^-]*)(.*)`", usage).groups()
        options = dict.fromkeys(re.findall(r"--[\w-]+", required), True) | dict.fromkeys(names(optional), False)
        listed[name] = [not word.startswith("[") for word in arguments.split()], options
    assert found == listed


def test_every_option_is_explained_or_is_a_parameter():
    options = {each.opts[0] for _, parameters in commands() for each in parameters if each.param_type_name == "option"}
    explained = {name for row in rows(section("Commands"), "Other option") for name in names(row[0])}
    assert explained <= options <= explained | {"--" + name.replace("_", "-") for name in parameter_names()}


# Files


def keys_of(kind):
    """Of a schema, and of all within it."""
    fields = getattr(kind, "model_fields", {})
    inner = [*get_args(kind), *(field.annotation for field in fields.values())]
    return set(fields).union(*map(keys_of, inner)) - {"format_version"}


def keys_in(value):
    """Those that an example sets."""
    if isinstance(value, tuple | dict):
        return set().union(*map(keys_in, value.values() if isinstance(value, dict) else value))
    given = getattr(value, "model_fields_set", set())
    return given.union(*(keys_in(getattr(value, key)) for key in given))


@pytest.mark.parametrize(
    ("page", "heading", "schemas"),
    [
        ("reference", "Camera file", [CameraFile, OverheadCalibration]),
        ("reference", "Pattern file", [PatternFile]),
        ("reference", "Venue file", [VenueFile]),
        ("reference", "Mirror calibration", [MirrorCalibration]),
        ("reference", "Rig file", [Rig]),
        ("reference", "Body file", [BodyFile]),
        ("conventions", "Field file", [Field]),
    ],
)
def test_keys_of_files_are_in_a_table_or_in_a_valid_example(page, heading, schemas):
    text = section(heading, (ROOT / f"docs/{page}.md").read_text())
    shown = keys_in(schemas[0].model_validate(example)) if (example := example_in(text)) else set()
    assert shown | {key for row in rows(text, "Key") for key in names(row[0])} == keys_of(schemas[-1])
