"""What the launch files share. Only `ros2 launch` loads this module."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription
from robocal_ros.nodes.transport import transport_environment

PACKAGE = "robocal_ros"
_ONE_CAMERA = {"image": "image_raw"}


class Copy(NamedTuple):
    """One process of a node."""

    namespace: str
    remappings: list[tuple[str, str]]
    parameters: Mapping[str, Any]


Copies = Callable[[str, Copy, Mapping[str, str]], list[Copy]]
"""From a node's name, its usual copy and the launch arguments, to the copies that are started."""


def describe_launch(
    name: str,
    nodes: Mapping[str, Mapping[str, str]],
    topics: Mapping[str, str] = _ONE_CAMERA,
    copies: Copies = lambda _node, usual, _given: [usual],
) -> LaunchDescription:
    """Start `nodes` with config/`name`.yaml and, on request, a player and RViz with config/`name`.rviz.

    Each node lists the text parameters that are also launch arguments, with their descriptions. `topics` are the
    launch arguments that remap an image topic, with its usual name.
    """
    nodes = {
        "player": {
            "source": "A picture, folder, video, bag or simulated scene to play. Empty: a camera driver publishes.",
            "bayer": "The mosaic of grey frames in `source`, such as rggb.",
        },
        **nodes,
    }
    forwarded = {parameter: text for parameters in nodes.values() for parameter, text in parameters.items()}
    return LaunchDescription(
        [
            *(DeclareLaunchArgument(key, default_value="", description=text) for key, text in forwarded.items()),
            DeclareLaunchArgument("rviz", default_value="false", description="Also start RViz."),
            DeclareLaunchArgument("namespace", default_value="", description="The namespace of all nodes."),
            *(
                DeclareLaunchArgument(key, default_value=t, description="A camera's image topic.")
                for key, t in topics.items()
            ),
            DeclareLaunchArgument("params_file", default_value="", description="Parameters on top of the defaults."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock."),
            *(SetEnvironmentVariable(key, value) for key, value in transport_environment().items()),
            OpaqueFunction(function=_starter(name, nodes, topics, copies)),
        ]
    )


def _starter(
    name: str, nodes: Mapping[str, Mapping[str, str]], topics: Mapping[str, str], copies: Copies
) -> Callable[[Any], list[Node]]:
    def start(context: Any) -> list[Node]:
        given = context.launch_configurations
        config = Path(FindPackageShare(PACKAGE).perform(context)) / "config"
        # Launch only warns of a parameter file that is missing, and would start on the defaults.
        files = [config / f"{name}.yaml", *(Path(f).expanduser().resolve(True) for f in [given["params_file"]] if f)]
        clock = {"use_sim_time": given["use_sim_time"].lower() in ("true", "1")}
        common = {"namespace": given["namespace"], "output": "screen"}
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
                    namespace=copy.namespace,
                    parameters=[*files, {**values, **copy.parameters, **clock}],
                    remappings=copy.remappings,
                    output="screen",
                )
                for copy in copies(node, Copy(given["namespace"], remappings, {}), given)
            ]
        if given["rviz"].lower() in ("true", "1"):
            view = ["-d", str(config / f"{name}.rviz")]
            actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **common))
        return actions

    return start
