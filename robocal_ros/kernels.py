"""The decorators that compile functions with Numba. All kernels use them, so that they share one set of options."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

from robocal_ros.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets loops vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}

# Casts for use inside kernels, typed as the Python numbers that they stand in for.
float32: Callable[[float], float] = np.float32  # type: ignore[assignment]
int32: Callable[[float], int] = np.int32  # type: ignore[assignment]
# An index that cannot be negative saves Numba a test for wrap-around.
unsigned: Callable[[int], int] = np.uint64  # type: ignore[assignment]
# Numba compiles a function again for each literal that is passed to it, unless the literal is cast.
non_literal: Callable[[int], int] = np.int64  # type: ignore[assignment]


def kernel(function: Function) -> Function:
    """Compile with Numba, cached on disk and without the interpreter lock."""
    return _compile(function)


def leaf_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns arrays. It is faster, as it does not count references to arrays."""
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """A leaf kernel that is so small that a call would cost more than its work."""
    return _compile(function, _nrt=False, forceinline=True)


def template_kernel(function: Function) -> Function:
    """A leaf kernel that is copied into each caller before it is optimised, and so gains from constant arguments."""
    return _compile(function, _nrt=False, inline="always")


def _compile(function: Function, **options: object) -> Function:
    # Numba's cache notices edits to a kernel's own file only, yet it also stores the constants and kernels it uses.
    # The cache file is named after the function, so a digest of their sources in the name keeps an upgrade from
    # running stale code.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    if numba.config.BOUNDSCHECK:  # which the cache does not notice either
        function.__qualname__ += "_checked"
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH, **options)(function)
    try:
        compiled._cache = KernelCache(function)  # as `cache=True` does with Numba's own class
    except RuntimeError:
        raise SystemExit("robocal: no folder can hold the compiled kernels; set NUMBA_CACHE_DIR to one") from None
    return compiled


@cache
def _source_digest(module: str) -> str:
    """A digest of a module's source and of all that it imports from this package, directly or not."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    imported = re.findall(rb"^from (robocal_ros[\w.]*) import", source, re.MULTILINE)
    return hashlib.sha256(source + "".join(_source_digest(name.decode()) for name in imported).encode()).hexdigest()[:8]
