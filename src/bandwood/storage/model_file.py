"""The saved file: a zip archive of a format number, the state as MessagePack, and its arrays as .npy."""

import io
import json
import tokenize
import zipfile
import zlib
from typing import IO, Any, cast

import msgspec
import numpy as np

from bandwood.arrays import State
from bandwood.errors import BandwoodError
from bandwood.storage.files import FilePath, as_path, replacing
from bandwood.storage.migrations import upgraded
from bandwood.storage.pages import Pages
from bandwood.storage.schema import FORMAT

_HEADER, _STATE = "bandwood.json", "state.msgpack"
_PIECE = 2**18  # bytes
_ARRAY = 1  # the MessagePack extension that holds the name of an array's file
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError),
    *(KeyError, TypeError, ValueError, SyntaxError, tokenize.TokenError, msgspec.DecodeError),
)


class _Pieces(list[bytes]):
    """A file in memory. A BytesIO would hold the GIL each time it grew, and so hold up a server."""

    def write(self, data: bytes) -> int:
        self.append(bytes(data))
        return len(data)

    def flush(self) -> None:
        pass


def to_bytes(state: State) -> bytes:
    """The file's content. Equal states give equal bytes."""
    pieces = _Pieces()
    _dump(state, cast(IO[bytes], pieces))
    return b"".join(pieces)


def from_bytes(content: bytes) -> State:
    return _parse(io.BytesIO(content), "the model")


def write(state: State, path: FilePath) -> None:
    """The file at `path` is at every moment either the old one or the new one, whole."""
    with replacing(path) as draft, draft.open("wb") as file:
        _dump(state, file)


def read(path: FilePath) -> State:
    try:
        with as_path(path).open("rb") as file:
            return _parse(file, str(path))
    except OSError as error:
        raise BandwoodError(f"cannot read {path}: {error.strerror}; check the path") from None


def is_model(path: FilePath) -> bool:
    """Whether the file starts as a saved model does."""
    try:
        with as_path(path).open("rb") as file:
            return _starts_as_model(file)
    except OSError:
        return False


def _starts_as_model(file: IO[bytes]) -> bool:
    start = file.read(64)
    return start.startswith(b"PK") and _HEADER.encode() in start


def _dump(state: State, file: IO[bytes]) -> None:
    arrays: dict[str, np.ndarray[Any, Any]] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Pages):
            return list(value)
        if not isinstance(value, np.ndarray):
            raise BandwoodError(f"cannot save a {type(value).__name__}; notes may hold only JSON values")
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = value
        return msgspec.msgpack.Ext(_ARRAY, name.encode())

    packed = msgspec.msgpack.encode(state, enc_hook=set_aside)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"format": FORMAT}))
        archive.writestr(zipfile.ZipInfo(_STATE), packed)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                _write_array(member, np.asarray(array, order="C"))


def _write_array(member: IO[bytes], array: np.ndarray[Any, Any]) -> None:
    """As `np.save` does, but in small pieces, between which other threads get their turn."""
    if array.dtype.hasobject:
        raise BandwoodError("cannot save an array of objects; notes may hold only JSON values")
    np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(array))
    data = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(data), _PIECE):
        member.write(data[start : start + _PIECE])


def _parse(file: IO[bytes], name: str) -> State:
    if not _starts_as_model(file):
        raise BandwoodError(f"{name} is not a saved bandwood model; give a file that save or fit wrote")
    try:
        with zipfile.ZipFile(file) as archive:
            version = json.loads(archive.read(_HEADER))["format"]
            if version > FORMAT:
                raise BandwoodError(
                    f"{name} has format {version}, and this release reads up to {FORMAT}; upgrade bandwood"
                )
            packed = archive.read(_STATE)
            state = msgspec.msgpack.decode(packed, type=State, ext_hook=lambda _, key: _array(archive, key))
    except _DAMAGE:
        raise BandwoodError(f"{name} is damaged or cut short; restore it from a backup") from None
    return upgraded(state, version)


def _array(archive: zipfile.ZipFile, key: memoryview) -> Any:
    with archive.open(str(key, "ascii")) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested on reaching the end
            raise ValueError("an array is longer than its header says")
    return array
