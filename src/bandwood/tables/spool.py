"""Frames kept in a temporary file, so that a log need not fit in memory."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np
import polars as pl

from bandwood.arrays import Longs

_BYTES_IN_MEMORY = 32 << 20
_BYTES_SORTED_AT_ONCE = 64 << 20
_SORTED_FRAME_ROWS = 100_000


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._ends = [0]
        self.rows = 0
        self.bytes = 0

    def append(self, frame: pl.DataFrame) -> int:
        """Store a frame and return its index."""
        buffer = io.BytesIO()
        frame.write_ipc_stream(buffer, compression="lz4")
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(buffer.getbuffer()))
        self.rows += frame.height
        # Polars' estimate leaves out the 16 bytes that point to each text.
        self.bytes += int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
        return len(self._ends) - 2

    def __getitem__(self, index: int) -> pl.DataFrame:
        with self._lock:
            self._file.seek(self._ends[index])
            data = self._file.read(self._ends[index + 1] - self._ends[index])
        return pl.read_ipc_stream(data)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (self[index] for index in range(len(self._ends) - 1))


def reordered(spool: Spool, order: Longs) -> Spool:
    """The rows with these numbers. They go through buckets that each fit in memory."""
    bucket_rows = spool.rows // (spool.bytes // _BYTES_SORTED_AT_ONCE + 1) + 1
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    pieces, result = Spool(), Spool()
    indexes: dict[int, list[int]] = {}
    for frame in spool:
        place, places = places[: frame.height], places[frame.height :]
        marked = frame.with_columns(_place=place, _bucket=place // bucket_rows)
        for (bucket,), piece in marked.partition_by("_bucket", as_dict=True, include_key=False).items():
            indexes.setdefault(bucket, []).append(pieces.append(piece))
    spool.close()
    for bucket in sorted(indexes):
        ordered = pl.concat(pieces[index] for index in indexes[bucket]).sort("_place").drop("_place")
        for frame in ordered.iter_slices(_SORTED_FRAME_ROWS):
            result.append(frame)
    return result
