"""What the log holds: the recommender's own events and two of the service's, one line of JSON each.

Feedback is settled against the log before it is appended, so a decision ends once.
"""

from typing import TypeAlias

import msgspec

from bandwood.recommender.events import Event
from bandwood.storage.migrations import log_1

# Raise this with any change that an earlier release would misread.
FORMAT = 2


class Started(msgspec.Struct, tag=True):
    """Position 0, where the starting model stands."""

    time: float


class Resumed(msgspec.Struct, tag=True):
    """The service could take no feedback since the record before, so that time is not counted as waiting."""

    time: float


Record: TypeAlias = Event | Started | Resumed

encode = msgspec.json.Encoder().encode
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def decode_lines(lines: str | None) -> list[Record]:
    if lines and lines.startswith(log_1.START):
        lines = "\n".join(map(log_1.upgrade, lines.split("\n")))
    return _decoder.decode_lines(lines) if lines else []
