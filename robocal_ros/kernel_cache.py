"""Numba's cache on disk, with damaged files treated as missing, so that their kernels are compiled again.

A power cut can leave a file empty, cut short or partly overwritten. Numba itself would raise an error at every start,
or run the damaged machine code. So each file ends in a checksum here, which Numba's own reading ignores.
"""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_CHECKSUM_BYTES = 4
_CHECKSUM_SEED = 1  # With a seed of 0, a file of four zero bytes would pass as whole.


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp)


class _CheckedFiles(IndexDataCacheFile):
    """One kernel's index file, and its data files: one for each combination of argument types."""

    def save(self, key: object, data: object) -> None:
        # A new index numbers the data files from 1 again, so it may point to an older file for other argument types.
        super().save(key, (key, data))

    def load(self, key: object) -> object:
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> dict[object, str]:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> object:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        with super()._open_for_write(path) as file:
            file.write(buffer.getvalue() + _checksum(buffer.getvalue()))


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, _CHECKSUM_SEED).to_bytes(_CHECKSUM_BYTES, "little")


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return content[-_CHECKSUM_BYTES:] == _checksum(content[:-_CHECKSUM_BYTES])
