"""One named field of the context: its kind, and the columns that it has earned."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from bandwood.arrays import Floats
from bandwood.context.encoder.columns import Columns, price
from bandwood.context.encoder.readers import READERS, apparent_kind, as_label
from bandwood.context.encoder.sightings import Sightings, fingerprint
from bandwood.context.encoder.values import UNNAMED, Value, folded
from bandwood.storage.schema.context import FieldState

KINDS = (*READERS, "label", "ignore")
MAX_LABELS = 48  # with a column of their own, in one field
CODE_WIDTH = 16  # the columns that the field's further labels share
MAX_LEAD = 16  # votes by which a kind may lead, so that a lasting change of kind is followed soon

# A byte of a fingerprint gives two of its code's numbers, each with a mean of 0 and a spread near 1.
_CODE_PAIRS = ((np.stack(np.divmod(np.arange(256), 16), axis=1) - 7.5) / 4.6).astype(np.float32)


class Field:
    """`kind` says how numbers and times are read, and is None until one is seen. Other text is a label."""

    def __init__(self, name: str, given_kind: str | None, columns: Columns, sightings: Sightings) -> None:
        self.name, self._is_given = name, given_kind is not None
        self._columns, self._sightings = columns, sightings
        self.labels: dict[str, int] = {}  # as they were first spelt
        self._folded_labels: dict[str, int] = {}
        self._code = np.zeros(0, np.intp)
        # A kind that loses the vote keeps its columns, and so what was learned, in case it comes back.
        self._numbers_by_kind: dict[str, list[int]] = {}
        self._lead = self._distinct_labels = 0
        self._set_kind(given_kind)

    def put(self, value: Value, row: Floats) -> bool:
        """Write a value into a row. False says that `observe` may have something to learn from it."""
        if self._read is None:
            if type(value) is str and value in self.labels:
                row[self.labels[value]] = 1
                return True
        elif self._number_column is not None and type(value) is not str and type(value) is not list:
            row[self._number_column] = value
            return True
        elif (numbers := self._read(value)) is not None:
            if len(numbers) == len(self.numbers):
                row[self.numbers] = numbers
            else:
                row[self.numbers[: len(numbers)]] = numbers[: len(self.numbers)]
            return len(numbers) <= len(self.numbers)
        return self._put_labels(value, row)

    def vote(self, value: Value) -> None:
        """Boyer and Moore's majority vote on the kind. Plain words are labels in any kind, and abstain."""
        kind = None if self._is_given else apparent_kind(self.name, value, self._distinct_labels > MAX_LABELS)
        if kind is None:
            return
        if kind != self.kind and not self._lead:
            self._set_kind(kind)
            self._columns.revision += 1
        self._lead = min(self._lead + 1, MAX_LEAD) if kind == self.kind else self._lead - 1

    def observe(self, value: Value) -> None:
        """Count a value that has no columns yet, and add them once they are earned."""
        if self.kind is None:
            self.vote(value)
        numbers = self._read and self._read(value)
        if numbers is None:
            for label in _labels(value):
                self._observe_label(label)
        elif (more := len(numbers) - len(self.numbers)) > 0:
            size = len(numbers).bit_length()  # short lists do not pay for a long one
            sightings = self._sightings.count(fingerprint(self.name, f"\0{size}"))
            if sightings >= price(self._columns.taken + more):
                self.widen(len(numbers))

    def widen(self, length: int) -> None:
        """Give the field's numbers `length` columns, if there is room."""
        names = [f"{self.name}[{place}]" for place in range(len(self.numbers), length)]
        added = self._columns.add([self.name] if length == 1 else names, np.nan)
        self._numbers_by_kind.setdefault(self.kind or "number", []).extend(added)
        self._set_kind(self.kind or "number")

    def give_back(self, columns: set[int]) -> None:
        """Give up these columns, and those that are of no use without them."""
        self._set_labels({label: column for label, column in self.labels.items() if column not in columns})
        self._code = self._code if columns.isdisjoint(self._code.tolist()) else self._code[:0]
        for numbers in self._numbers_by_kind.values():
            if lost := [place for place, column in enumerate(numbers) if column in columns]:
                del numbers[0 if self.name == UNNAMED else lost[0] :]
        self._set_kind(self.kind)

    def forget_labels(self, labels: Iterable[str]) -> None:
        for label in labels:
            if (column := self._column_of(label)) is not None:
                self.give_back({column})
            for spelling in label, folded(label):
                self._sightings.forget(fingerprint(self.name, spelling))

    def columns(self) -> list[int]:
        numbers = [column for each in self._numbers_by_kind.values() for column in each]
        return sorted([*numbers, *self.labels.values(), *self._code.tolist()])

    def state(self) -> FieldState:
        return {
            "name": self.name,
            "kind": self.kind,
            "lead": self._lead,
            "distinct_labels": self._distinct_labels,
            "numbers": {kind: list(columns) for kind, columns in self._numbers_by_kind.items()},
            "labels": dict(self.labels),
            "code": self._code.tolist(),
        }

    def restore(self, state: FieldState) -> None:
        self._lead, self._distinct_labels = state["lead"], state["distinct_labels"]
        self._numbers_by_kind = {kind: list(columns) for kind, columns in state["numbers"].items()}
        self._code = np.array(state["code"], np.intp)
        self._set_labels(dict(state["labels"]))
        self._set_kind(state["kind"])

    def _set_kind(self, kind: str | None) -> None:
        columns = self._numbers_by_kind.get(kind or "", [])
        self.kind, self._read, self.numbers = kind, READERS.get(kind or ""), np.array(columns, np.intp)
        self._number_column = columns[0] if columns and kind == "number" else None

    def _set_labels(self, labels: dict[str, int]) -> None:
        self.labels = labels
        self._folded_labels = {folded(label): column for label, column in sorted(labels.items())}

    def _column_of(self, label: str) -> int | None:
        return self.labels[label] if label in self.labels else self._folded_labels.get(folded(label))

    def _code_of(self, label: str) -> Floats | None:
        # Models of format 1 hashed each label as it was spelt.
        for spelling in (label, folded(label)) if len(self._code) else ():
            key, code = _hashed(self.name, spelling)
            if self._sightings.is_hashed(key):
                return code
        return None

    def _put_labels(self, value: Value, row: Floats) -> bool:
        known, total = True, None
        for label in _labels(value):
            if (column := self._column_of(label)) is not None:
                row[column] = 1
            elif (code := self._code_of(label)) is not None:
                total = code if total is None else total + code
            else:
                known = False
        if total is not None:
            row[self._code] = total
        return known

    def _observe_label(self, label: str) -> None:
        """A label earns nothing until it is seen again, so a new value on every request costs no column."""
        if self._column_of(label) is not None or self._code_of(label) is not None:
            return
        key, _ = _hashed(self.name, folded(label))
        sightings = self._sightings.count(key)
        self._distinct_labels += sightings == 1
        is_hashed = len(self.labels) >= MAX_LABELS
        if sightings <= (1 if is_hashed and len(self._code) else price(self._columns.taken)):
            return
        if not is_hashed:
            for column in self._columns.add([f"{self.name}={label}"], 0):
                self._set_labels(self.labels | {label: column})
            return
        if not len(self._code):
            self._code = np.array(
                self._columns.add([f"{self.name}#{n}" for n in range(CODE_WIDTH)], 0), np.intp
            )
        self._sightings.mark_hashed(key)


@lru_cache(2**14)
def _hashed(field: str, label: str) -> tuple[int, Floats]:
    """A label's fingerprint, and the numbers that stand for it in the shared columns."""
    key = fingerprint(field, label)
    return key, _CODE_PAIRS.take(np.frombuffer(key.to_bytes(8), np.uint8), axis=0).ravel()


def _labels(value: Value) -> Iterable[str]:
    if not isinstance(value, list):
        return (as_label(value),)
    return sorted({as_label(each) for each in value if each is not None})
