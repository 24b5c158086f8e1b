"""One state from the overhead cameras of any hosts and, on request, the league's packets."""

from launch import LaunchDescription
from robocal_ros.nodes.launching import describe_launch
from robocal_ros.nodes.launching_league import LEAGUE_NODES, as_asked


def generate_launch_description() -> LaunchDescription:
    return describe_launch("overhead", LEAGUE_NODES, {}, as_asked)
