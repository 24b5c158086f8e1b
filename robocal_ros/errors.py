"""Failures that users can act on. Each message is one line that names the cause and the remedy."""


class RobocalError(Exception):
    """Nodes and commands turn these into messages; any other exception is a bug."""


class FileError(RobocalError):
    """A file is missing, malformed or cannot be written."""


class ImageError(RobocalError):
    """An image cannot be decoded, or is of a kind or size that cannot be used."""


class SettingError(RobocalError):
    """A setting is unknown, out of range or at odds with another."""


class RefusedError(RobocalError):
    """The data do not support a result."""
