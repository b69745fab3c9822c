"""The memory in which one request is worked out. It is a single record, which is cheap to hand to a kernel."""

import numpy as np

from bandwood.behaviour.tables import MAX_HISTORY, MAX_LINKS

CANDIDATES = 64
MAX_GIVEN = 64  # the latest of a request's given items that are read
SOURCES = 24  # the latest items of a request, whose neighbours are read
MAX_PAST = MAX_HISTORY + MAX_GIVEN
MAX_FOUND = MAX_PAST + (SOURCES + 24) * MAX_LINKS
DIMENSIONS = 32

# The kinds of evidence that make an item a candidate. Each of the first three starts a run of three:
# links after, before and together.
LATEST, RECENT, EARLIER = 0, 3, 6
SECOND_AFTER, SECOND_BESIDE, USERS_NEXT, USERS_NEAR, OWN, ALIKE, POPULAR = range(9, 16)
EVIDENCE = 16
FEATURES = 64

PAST = np.dtype([("item", "i4"), ("step", "i4"), ("ago", "f4"), ("kind", "i4")])
RANKED = np.dtype([("key", "f4"), ("value", "i4")])

WORKSPACE = np.dtype(
    [
        # The request's history, latest first. The given items are its step 0.
        ("past", PAST, MAX_PAST),
        ("length", "i8"),
        ("given", "i8"),
        ("now", "f8"),
        # Items get slots as they are found, from 1 on: first the given ones, then the user's other own.
        ("found", "i8"),
        ("given_end", "i8"),
        ("own_end", "i8"),
        ("items", "i4", MAX_FOUND),
        ("evidence", "f4", (MAX_FOUND, EVIDENCE)),
        ("rows", "i4", MAX_PAST + 1),  # an own item's place among the candidates, or CANDIDATES
        ("ranked", RANKED, 4 * CANDIDATES),
        ("tally", RANKED, 1024),
        ("own", "f4", (CANDIDATES + 1, 16)),
        ("profile", "f4", (2, DIMENSIONS)),
        # The answer.
        ("candidates", "i4", CANDIDATES),
        ("features", "f4", (CANDIDATES, FEATURES)),
    ]
)
