"""The tracker and the bridge, for the launch files that start them."""

from collections.abc import Mapping

from robocal_ros.nodes.runtime.launching import NodeProcess, is_on

LEAGUE_NODES = {
    "tracker": {"cameras": "The cameras' namespaces, separated by commas. Default: all that are found."},
    "league_bridge": {
        "address": "Where to send the league's packets, such as 224.5.23.2. Without it, no bridge is started.",
        "port": "For detections and geometry. Default: 10006.",
        "tracked_port": "For tracks. Default: 10010.",
        "interface": "This host's address on the network to send to.",
        "cameras": "The cameras' namespaces, separated by commas. Default: all that are found.",
        "field": "A built-in field or a field file.",
    },
}


def as_asked(node: str, usual: NodeProcess, given: Mapping[str, str]) -> list[NodeProcess]:
    """The tracker starts unless it is switched off. The bridge starts only with an address."""
    wanted = {"tracker": is_on({"tracker": "true", **given}, "tracker"), "league_bridge": bool(given["address"])}
    return [usual] if wanted.get(node, True) else []
