"""The first pass over a long table: keep its rows as they are, and a sample to judge its columns by."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.delimited import OVERFLOW
from bandwood.tables.frames import stacked
from bandwood.tables.reader import Source, naming, read_batches
from bandwood.tables.spool import Spool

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
        frames.append(batch)
        samples.append(batch.drop(OVERFLOW, strict=False).filter(random.random(batch.height) < share))
        if sum(map(len, samples)) > min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, batch.width)):
            share /= 2
            samples = [sample.filter(random.random(sample.height) < 0.5) for sample in samples]
    if not frames.rows:
        with naming(source):
            raise BandwoodError("The table has no rows. Export it again, or leave it out.")
    return Survey(frames, stacked(samples), frames[0].head(1000))
