"""What the launch files share.

`ros2 launch` loads this under the distribution's Python, which may lack the package's libraries.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription
from robocal_ros.nodes.runtime.default_files import SCENES, SIMULATION_VARIABLE
from robocal_ros.nodes.runtime.transport import transport_environment

PACKAGE = "robocal_ros"
_ONE_CAMERA = {"image": "image_raw"}


class NodeProcess(NamedTuple):
    """One process of a node. A node may be started once for each camera, or not at all."""

    namespace: str
    remappings: list[tuple[str, str]]
    parameters: Mapping[str, Any]


# It is given a node's name, its usual process and the launch arguments, and returns the processes to start.
ChooseProcesses = Callable[[str, NodeProcess, Mapping[str, str]], list[NodeProcess]]


def describe_launch(
    name: str,
    nodes: Mapping[str, Mapping[str, str]],
    topics: Mapping[str, str] = _ONE_CAMERA,
    processes: ChooseProcesses = lambda _node, usual, _given: [usual],
    switches: Mapping[str, str] = {},
) -> LaunchDescription:
    """Start `nodes` with config/`name`.yaml and, on request, a player and RViz with config/`name`.rviz.

    Each node lists the text parameters that are also launch arguments, with their descriptions. `topics` are the
    launch arguments that remap an image topic, with its usual name. `switches` are for `processes`, and on by default.
    """
    nodes = {
        "player": {
            "source": "A picture, folder, video, bag or simulated scene to play. Empty: a camera driver publishes.",
            "bayer": "The mosaic of grey frames in `source`, such as rggb.",
            "rate": "Frames per second, for `source`.",
        },
        **nodes,
    }
    forwarded = {parameter: text for parameters in nodes.values() for parameter, text in parameters.items()}
    arguments = [
        *((key, "", text) for key, text in forwarded.items()),
        *((key, topic, "A camera's image topic.") for key, topic in topics.items()),
        *((key, "true", text) for key, text in switches.items()),
        ("rviz", "false", "Also start RViz."),
        ("namespace", "", "The namespace of all nodes."),
        ("params_file", "", "Parameters on top of the defaults."),
        ("use_sim_time", "false", "Take the time from /clock."),
    ]
    _refuse_unknown([key for key, _, _ in arguments])
    return LaunchDescription(
        [
            *(DeclareLaunchArgument(key, default_value=value, description=text) for key, value, text in arguments),
            *(SetEnvironmentVariable(key, value) for key, value in transport_environment().items()),
            OpaqueFunction(function=_starter(name, nodes, topics, processes)),
        ]
    )


def is_on(given: Mapping[str, str], key: str) -> bool:
    if given[key].lower() not in ("true", "1", "false", "0"):
        raise RuntimeError(f"'{key}' is {given[key]!r}, but it should be true or false")
    return given[key].lower() in ("true", "1")


def _refuse_unknown(known: list[str]) -> None:
    """Launch ignores a misspelt argument. Where another package's file includes ours, the arguments are its own."""
    unknown = [key for key, sign, _ in (word.partition(":=") for word in sys.argv) if sign and key not in known]
    if unknown and PACKAGE in sys.argv:
        raise RuntimeError(
            f"unknown launch argument '{unknown[0]}'; there are {', '.join(known)}. Other parameters go in params_file"
        )


def _starter(
    name: str, nodes: Mapping[str, Mapping[str, str]], topics: Mapping[str, str], processes: ChooseProcesses
) -> Callable[[Any], list[Node]]:
    def start(context: Any) -> list[Node]:
        given = context.launch_configurations
        config = Path(FindPackageShare(PACKAGE).perform(context)) / "config"
        # Launch only warns of a parameter file that is missing, and would start on the defaults.
        files = [config / f"{name}.yaml", *(Path(f).expanduser().resolve(True) for f in [given["params_file"]] if f)]
        clock = {"use_sim_time": is_on(given, "use_sim_time")}
        common = {"namespace": given["namespace"], "output": "screen"}
        environment = {SIMULATION_VARIABLE: "1"} if given["source"] in SCENES else {}
        actions = []
        for node, parameters in nodes.items():
            if node == "player" and not given["source"]:
                continue
            values = {key: ParameterValue(given[key], value_type=str) for key in parameters if given[key]}
            remappings = [(topic, given[key]) for key, topic in topics.items() if given[key] != topic]
            actions += [
                Node(
                    package=PACKAGE,
                    executable=node,
                    namespace=process.namespace,
                    parameters=[*files, {**values, **process.parameters, **clock}],
                    remappings=process.remappings,
                    additional_env=environment,
                    output="screen",
                )
                for process in processes(node, NodeProcess(given["namespace"], remappings, {}), given)
            ]
        if is_on(given, "rviz"):
            view = ["-d", str(config / f"{name}.rviz")]
            actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **common))
        return actions

    return start
