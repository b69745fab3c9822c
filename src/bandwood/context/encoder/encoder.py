"""The encoder: contexts in, rows of unscaled float32 out. Only learning changes the columns."""

import warnings
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from bandwood.arrays import Flags, Floats
from bandwood.context.encoder.checks import check_array, check_kinds, check_length, check_rows
from bandwood.context.encoder.columns import MAX_WIDTH, Columns, price
from bandwood.context.encoder.fields import Field
from bandwood.context.encoder.frames import DECISION, OBJECTS, Columnar, as_columns, as_dicts
from bandwood.context.encoder.readers import READERS
from bandwood.context.encoder.sightings import Sightings, fingerprint
from bandwood.context.encoder.values import UNNAMED, Flat, flatten, folded, refusal
from bandwood.storage.schema.context import EncoderState

# Contexts that have passed `Encoder.check`. In a list, the slots of one decision share one object.
Checked: TypeAlias = list[Flat] | Columnar | Floats

# Kinds are voted on, and the use of columns is noted, in a sample of the contexts: one in so many (a prime,
# lest it keep step with the traffic), and the first ones after a field is added.
_SAMPLE_EVERY, _SAMPLE_FIRST = 61, 32
_WINDOW_ROWS, _WINDOW_CELLS = 2**16, 2**23


class Encoder:
    """What a row holds depends only on the contexts learned before it, however they were cut into batches."""

    def __init__(self, kinds: Mapping[str, str] | None = None) -> None:
        self.kinds = check_kinds({} if kinds is None else kinds)
        self._folded_kinds = {folded(name): kind for name, kind in self.kinds.items()}
        self._ignored = {name for name, kind in self._folded_kinds.items() if kind == "ignore"}
        self._readers = {name: READERS[kind] for name, kind in self.kinds.items() if kind in READERS}
        self._columns, self._sightings = Columns(), Sightings()
        self.fields: dict[str, Field] = {}
        self._folded_fields: dict[str, Field] = {}
        self._sample_until = 0

    @property
    def names(self) -> list[str]:
        """The columns, such as `basket`, `device=phone`, `hour[0]` and `user#3`."""
        return self._columns.names

    @property
    def width(self) -> int:
        return len(self._columns.names)

    @property
    def revision(self) -> int:
        """Rises whenever columns are added or change their meaning."""
        return self._columns.revision

    def known(self) -> dict[str, tuple[str | None, list[str]]]:
        """Each field that has columns, with its kind and the labels that have a column of their own."""
        return {
            name: (field.kind, list(field.labels)) for name, field in self.fields.items() if field.columns()
        }

    def unseen(self, context: Any) -> list[tuple[str, str | None]]:
        """What counts for nothing in a context: (field, None), or (field, value) if the field is known."""
        flat = self.flatten(context)
        novel = self._put(flat, self._columns.blank.copy())
        return [(name, str(flat[name]) if self._field(name, flat) else None) for name in novel]

    def flatten(self, context: Any, *, any_length: bool = False) -> Flat:
        """A checked copy of one context. With `any_length`, the check does not depend on what was learned."""
        flat = flatten(context, self._ignored)
        for name, read in self._readers.items():
            if name in flat and read(flat[name]) is None:
                problem = f"holds {str(flat[name])[:40]!r}, but kinds makes it a {self.kinds[name]}"
                raise refusal(name, problem + "; fix the value or the kind")
        if not any_length and isinstance(unnamed := flat.get(UNNAMED), list):
            check_length(len(unnamed), self._unnamed_length)
        return flat

    def check(self, contexts: Any) -> Checked:
        """Check a 2-D array, a frame or a list of contexts."""
        if isinstance(contexts, np.ndarray) and contexts.dtype != object:
            return check_array(contexts, self._unnamed_length)
        length: int | None = self._unnamed_length
        if hasattr(contexts, "columns") and hasattr(contexts, "shape"):
            if DECISION in contexts.columns:
                decisions = contexts[DECISION].rle_id()
                flats: Any = self.check(contexts.drop(DECISION)[decisions.arg_unique()])
                return [flats[number] for number in decisions.to_list()]
            if columns := as_columns(contexts, self.flatten):
                return columns
            # What a service has accepted is not refused when its log is read.
            contexts, length = as_dicts(contexts), None if OBJECTS in contexts.columns else length
        return check_rows(contexts, partial(self.flatten, any_length=True), length)

    def encode(self, contexts: Any) -> Floats:
        """One row for each context. Changes nothing."""
        return self.rows(self.check(contexts))

    def rows(self, contexts: Checked) -> Floats:
        if isinstance(contexts, list):
            matrix = self._blank(len(contexts))
            for row, flat in enumerate(contexts):
                self._put(flat, matrix[row])
            return matrix
        return (
            self._array_rows(contexts) if isinstance(contexts, np.ndarray) else self._frame_rows(contexts)[0]
        )

    def learn(self, contexts: Checked) -> Iterator[Floats]:
        """The rows, in runs. The columns change as the runs are taken, so call `take_reused` after each."""
        if isinstance(contexts, np.ndarray):
            if contexts.size and not self._unnamed_length:
                (self.fields.get(UNNAMED) or self._add_field(UNNAMED)).widen(contexts.shape[1])
            yield self._array_rows(contexts)
            return
        start, length = 0, _SAMPLE_FIRST
        while start < len(contexts):
            if isinstance(contexts, list):
                run, changed = self._learn_rows(contexts, start, start + length)
            else:
                run, changed = self._learn_frame(contexts[start : start + length])
            if len(run):
                reused = self.take_reused()  # not until the policy has learned the rows before the change
                yield run
                self._columns.reused = reused
            if changed is not None:
                yield changed[None]
            start += len(run) + (changed is not None)
            # A change ends a window, so they grow only while none comes.
            length = min(2 * len(run) + _SAMPLE_FIRST, _WINDOW_ROWS, _WINDOW_CELLS // (self.width + 1))

    def learn_one(self, flat: Flat) -> Floats:
        """The row of one context, as a vector."""
        columns = self._columns
        is_sampled = self._is_sampled(columns.contexts)
        if is_sampled:
            for name, value in flat.items():
                if field := self._field(name, flat):
                    field.vote(value)
        row = columns.blank.copy()
        if novel := self._put(flat, row):
            self._observe(flat, novel)
            row = columns.blank.copy()
            self._put(flat, row)
        if is_sampled:
            columns.note_use(row)
        columns.contexts += 1
        return row

    def forget_labels(self, names: Iterable[str], labels: Collection[str]) -> None:
        """Erase these labels of these fields. Their columns become free."""
        for name in names:
            self.fields[name].forget_labels(labels)
        self._free_unowned_columns()

    def take_reused(self) -> list[int]:
        """The columns that have passed to another field since the last call, as of the latest rows."""
        reused, self._columns.reused = self._columns.reused, []
        return reused

    def state(self) -> EncoderState:
        return {
            "kinds": dict(self.kinds),
            "columns": self._columns.state(),
            "fields": [field.state() for field in self.fields.values()],
            "sightings": self._sightings.state(),
            "sample_until": self._sample_until,
        }

    @classmethod
    def restore(cls, state: EncoderState) -> Self:
        encoder = cls(state["kinds"])
        encoder._columns.restore(state["columns"])
        encoder._sightings.restore(state["sightings"])
        for field in state["fields"]:
            encoder._add_field(field["name"]).restore(field)
        encoder._sample_until = state["sample_until"]
        return encoder

    @property
    def _unnamed_length(self) -> int:
        return len(self.fields[UNNAMED].numbers) if UNNAMED in self.fields else 0

    def _blank(self, rows: int) -> Floats:
        return self._columns.blank[None].repeat(rows, axis=0)

    def _field(self, name: str, beside: Container[str] = ()) -> Field | None:
        """A log's `Device` is a request's `device`, unless one context has both."""
        field = self.fields.get(name) or self._folded_fields.get(folded(name))
        return None if field is None or (field.name != name and field.name in beside) else field

    def _put(self, flat: Flat, row: Floats) -> list[str]:
        """Write a context into a row, and name the fields that may have something to learn from it."""
        novel = []
        for name, value in flat.items():
            field = self.fields.get(name) or self._field(name, flat)
            if field is None or not field.put(value, row):
                novel.append(name)
        return novel

    def _array_rows(self, array: Floats) -> Floats:
        if self._unnamed_length == array.shape[1] == self.width:
            return array
        matrix = self._blank(len(array))
        if self._unnamed_length == array.shape[1] > 0:
            matrix[:, self.fields[UNNAMED].numbers] = array
        return matrix

    def _frame_rows(self, frame: Columnar) -> tuple[Floats, Flags]:
        matrix, novel = self._blank(len(frame)), np.zeros(len(frame), bool)
        for column in frame.columns:
            novel |= column.put(self._field(column.name), self._columns.blank, matrix)
        return matrix, novel

    def _is_sampled(self, number: Any) -> Any:
        """For the number of a context, or an array of them."""
        return (number % _SAMPLE_EVERY == 0) | (number < self._sample_until)

    def _learn_rows(self, flats: list[Flat], start: int, stop: int) -> tuple[Floats, Floats | None]:
        """The rows up to the first that changes the columns, and that one."""
        matrix, revision = self._blank(min(stop, len(flats)) - start), self._columns.revision
        for place, flat in enumerate(flats[start:stop]):
            is_same_decision = start + place > 0 and flat is flats[start + place - 1]
            row = self.rows([flat])[0] if is_same_decision else self.learn_one(flat)
            if self._columns.revision != revision:
                return matrix[:place], row
            matrix[place] = row
        return matrix, None

    def _learn_frame(self, frame: Columnar) -> tuple[Floats, Floats | None]:
        """The same, but only rows that are novel or sampled go one by one."""
        columns = self._columns
        (matrix, novel), first, revision = self._frame_rows(frame), columns.contexts, columns.revision
        for place in np.flatnonzero(novel | self._is_sampled(first + np.arange(len(frame)))).tolist():
            columns.contexts = first + place
            row = self.learn_one(frame.flat(place))
            if columns.revision != revision:
                return matrix[:place], row
            matrix[place] = row
        columns.contexts = first + len(frame)
        return matrix, None

    def _observe(self, flat: Flat, novel: list[str]) -> None:
        # Sorted, so that the order of a dict's keys decides nothing.
        for name in sorted(novel):
            field = self._field(name, flat)
            if field or self._sightings.count(fingerprint(folded(name), "")) >= price(len(self.fields)):
                (field or self._add_field(name)).observe(flat[name])
        if self._columns.shortage:
            self._make_room()

    def _make_room(self) -> None:
        """The field that is short of columns takes them when it is next seen."""
        idle, self._columns.shortage = self._columns.least_used(self._columns.shortage), 0
        if not idle:
            message = f"the context has reached {MAX_WIDTH:,} columns; further values are not learned from"
            warnings.warn(message + '; drop fields with kinds={name: "ignore"}', stacklevel=1)
            return
        for field in self.fields.values():
            field.give_back(idle)
        self._free_unowned_columns()

    def _free_unowned_columns(self) -> None:
        self._columns.keep_only({column for field in self.fields.values() for column in field.columns()})

    def _add_field(self, name: str) -> Field:
        kind = self.kinds.get(name) or self._folded_kinds.get(folded(name))
        self.fields[name] = Field(name, kind, self._columns, self._sightings)
        self._folded_fields.setdefault(folded(name), self.fields[name])
        self._sample_until = self._columns.contexts + _SAMPLE_FIRST
        self._columns.revision += 1
        return self.fields[name]
