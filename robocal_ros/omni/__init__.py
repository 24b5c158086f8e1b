"""Calibration of an omnidirectional camera from the lines of the field, and its use in play.

`__init__.pyi` lists the public names.
"""

import lazy_loader

# A name is loaded when it is first used, so that a node or a command loads only what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
