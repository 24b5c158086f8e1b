"""Sends datagrams to one address, multicast or not."""

import errno
import socket
import sys
from ipaddress import IPv4Address

from robocal_ros.errors import RobocalError, SettingError

LEAGUE_ADDRESS = "224.5.23.2"  # The multicast group on which the league's clients listen.
VISION_PORT = 10006  # For detections and geometry.
TRACKED_PORT = 10010  # For tracks.
_IP_RECVERR = 11  # The Linux option with which a socket hears of unreachable hosts. Python names it from 3.14 on.


class Sender:
    """It never blocks. Multicast stays on the local network and also reaches this host."""

    def __init__(self, address: str, interface: str = "") -> None:
        """`interface` is this host's address on the network to use; without it, the routing table decides."""
        self._address = _parse("address", address)
        source = interface and _parse("interface", interface)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        if sys.platform == "linux":
            self._socket.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
        try:
            if source:
                self._socket.bind((source, 0))
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(source))
        except OSError:
            self.close()
            raise SettingError(
                f"'interface' is {interface}, but this host has no such address; see `ip addr`"
            ) from None

    def send(self, datagram: bytes, port: int) -> None:
        try:
            try:
                self._socket.sendto(datagram, (self._address, port))
            except ConnectionRefusedError:  # No one listened to an earlier datagram, and this one was not sent.
                self._socket.sendto(datagram, (self._address, port))
        except ConnectionRefusedError:
            pass
        except OSError as error:
            reason = "the network takes no more" if error.errno == errno.EAGAIN else error.strerror
            raise RobocalError(
                f"cannot send to {self._address}:{port}: {reason}; check the cable and 'address', or set "
                "'interface' to this host's address on the field's network"
            ) from None

    def close(self) -> None:
        self._socket.close()


def _parse(setting: str, text: str) -> str:
    try:
        return str(IPv4Address("127.0.0.1" if text == "localhost" else text))
    except ValueError:
        example = f"; the league's is {LEAGUE_ADDRESS}" if setting == "address" else ""
        raise SettingError(
            f"'{setting}' is '{text}', but it must be an IPv4 address, without a port{example}"
        ) from None
