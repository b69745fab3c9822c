"""The first pass over a log: keep its rows as they are, and a sample to judge its columns by."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bandwood.errors import BandwoodError
from bandwood.logs.spool import Spool
from bandwood.tables import Source, name_key, read_batches
from bandwood.tables.delimited import OVERFLOW
from bandwood.tables.documents import decode_json
from bandwood.tables.frames import from_records, stacked

# Fields of a logged context object. The recommender was given them, so nothing is guessed.
LOGGED_FIELD = "context."

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Survey:
    frames: Spool
    sample: pl.DataFrame
    head: pl.DataFrame


def survey(source: Source) -> Survey:
    frames, share = Spool(), 1.0
    samples: list[pl.DataFrame] = []
    random = np.random.default_rng(0)
    for batch in read_batches(source, keep_overflow=True):
        batch = _with_context_fields(batch)
        frames.append(batch)
        samples.append(batch.drop(OVERFLOW, strict=False).filter(random.random(batch.height) < share))
        if sum(map(len, samples)) > min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, batch.width)):
            share /= 2
            samples = [sample.filter(random.random(sample.height) < 0.5) for sample in samples]
    if not frames.rows:
        raise BandwoodError("The log has no rows. Export it again, or leave it out.")
    return Survey(frames, stacked(samples), frames[0].head(1000))


def _with_context_fields(batch: pl.DataFrame) -> pl.DataFrame:
    """Spread a column `context` of JSON objects into a column per field. Other cells stay."""
    name = next((name for name in batch.columns if name_key(name) == "context"), None)
    if name is None or batch[name].dtype != pl.String or not batch[name].str.starts_with("{").any():
        return batch
    texts = batch[name].unique(maintain_order=True)
    objects = [_object(text) for text in texts]
    is_object = pl.Series([value is not None for value in objects])
    rows = batch[name].replace_strict(texts, range(len(texts)), return_dtype=pl.UInt32)
    fields = from_records([{"context": value} for value in objects]).drop("context", strict=False)
    others = pl.when(~is_object.gather(rows)).then(pl.col(name))
    return batch.with_columns(others, *(field.gather(rows) for field in fields))


def _object(text: str | None) -> dict[str, object] | None:
    try:
        value = decode_json(text or "{}")
    except BandwoodError:
        return None
    return value if isinstance(value, dict) else None
