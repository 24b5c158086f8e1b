"""One state from the overhead cameras of any hosts and, on request, the league's packets."""

from launch import LaunchDescription
from robocal_ros.nodes.overhead.launching import LEAGUE_NODES, as_asked
from robocal_ros.nodes.runtime.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch("overhead", LEAGUE_NODES, {}, as_asked)
