"""Decide from a sample how a log is to be read, then read its batches that way."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from bandwood.context.encoder.frames import DECISION, OBJECTS
from bandwood.context.encoder.values import UNNAMED
from bandwood.logs import cells
from bandwood.logs.leaks import DESCRIBES_ITEM, DESCRIBES_OUTCOME, leak
from bandwood.logs.objects import FIELD_PREFIX, Objects
from bandwood.logs.roles import LogColumns, MainColumns, is_rating, named_columns
from bandwood.recommender.model import PLACEMENT_FIELD
from bandwood.recommender.request import DEFAULT_PLACEMENT
from bandwood.tables import ColumnRole, name_key, uselessness
from bandwood.tables.cells import as_numbers
from bandwood.tables.checks import Fault, Reader, read_cells
from bandwood.tables.columns import name_words, without_type
from bandwood.tables.frames import as_text, completed
from bandwood.tables.survey import Survey

# Prefixes of the columns of a parsed batch, beside item, reward, probability, position and time.
CONTEXT, EXTRA, ITEM_FEATURE = "context:", "extra:", "feature:"

# In fewer rows than this, a column of visitors' ids may have no repeats by chance.
_ROWS_TO_TELL_A_CODE = 1000
_ZEROS = ["0", "0.0", "0,0", "0.00", "0,00", "false", "False", "FALSE", "NA", "NULL"]
_OTHER_TOTALS = {
    *("cost", "spend", "spent", "conversions", "purchases", "orders", "sales", "rate", "reach"),
    *("failures", "viewed", "views", "sessions", "users"),
}
# These repeat within a list, and never come back.
_REQUEST_ID = re.compile("(request|decision|impression|event|session|pageview|slate|trace)id")


@dataclass
class Plan:
    main: MainColumns
    readers: dict[str, Reader] = field(default_factory=dict)
    roles: dict[str, ColumnRole] = field(default_factory=dict)

    @property
    def has_ratings(self) -> bool:
        return is_rating(self.main.reward)

    def add(self, name: str, reader: Reader, role: str, reason: str = "") -> None:
        self.readers[name] = reader
        self.roles.setdefault(reader.column, ColumnRole(reader.column, role, reason))

    def ignore(self, column: str, reason: str) -> None:
        self.roles.setdefault(column, ColumnRole(column, "ignored", reason))

    def set_aside_for_items(self, column: str) -> None:
        self.add(ITEM_FEATURE + column, Reader(column, as_text), "ignored", DESCRIBES_ITEM)

    def with_clock(self, batch: pl.DataFrame) -> pl.DataFrame:
        """With the time of day, where it stands apart, added to the date."""
        date, clock = self.main.time, self.main.clock
        return (
            batch.with_columns(as_text(batch[date]) + " " + as_text(batch[clock]))
            if date and clock
            else batch
        )

    def read(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, list[Fault]]:
        values, faults = read_cells(self.with_clock(completed(batch, self.roles)), self.readers)
        if (totals := self.main.totals) and totals.measure != "amount":
            most = values["showings"] if totals.measure == "count" else 1
            if (bad := ~values["reward"].is_between(0, most).fill_null(True)).any():
                faults.append(
                    Fault(bad, f"has a {totals.reward!r} that {totals.showings!r} cannot account for")
                )
        return values, faults


def make_plan(
    survey: Survey,
    main: MainColumns,
    objects: Objects,
    catalog_columns: Collection[str],
    reward_range: tuple[float, float] | None,
) -> Plan:
    plan, given = Plan(main), objects.other_columns
    _plan_main_columns(plan, survey.sample, given, reward_range)
    for name in named_columns(survey.sample, given.ignore, "--ignore"):
        plan.ignore(name, "as asked")
    for name in named_columns(survey.sample, given.item_features, "--category, --title or --embedding"):
        plan.set_aside_for_items(name)
    if (column := objects.column) and column not in plan.roles:
        expected = "a JSON object of numbers, texts and lists of them"
        reader = Reader(column, objects.parse, lambda _, texts: texts.is_null(), expected)
        plan.add(CONTEXT + OBJECTS, reader, "context", "objects")
        if main.extras:
            plan.readers[CONTEXT + DECISION] = plan.readers[EXTRA + "decision_id"]
    for name in named_columns(survey.sample, given.context, "--context"):
        if name != column:
            _plan_context(plan, survey.sample[name])
    others = [name for name in survey.sample.columns if name not in plan.roles]
    _plan_other_columns(plan, survey, others, catalog_columns, only_chosen=given.context is not None)
    plan.roles = {name: plan.roles[name] for name in survey.sample.columns}
    return plan


def _plan_main_columns(
    plan: Plan, sample: pl.DataFrame, given: LogColumns, reward_range: tuple[float, float] | None
) -> None:
    main = plan.main
    guarded = bool(main.extras) and sample["slot_probability"].dtype == pl.String
    plan.add("item", cells.item_reader(main.item, guarded=guarded), "item")
    blank, reason = _blank_reward(plan, sample[main.reward])
    within = None if main.totals else reward_range
    plan.add("reward", cells.reward_reader(sample[main.reward], blank=blank, within=within), "reward", reason)
    if main.totals:
        plan.add("showings", cells.showings_reader(sample[main.totals.showings]), "showings", "of each row")
    if main.probability:
        plan.add("probability", cells.probability_reader(sample[main.probability]), "probability")
    if main.position:
        plan.add("position", cells.position_reader(sample[main.position]), "position")
    if main.time:
        reader = cells.time_reader(plan.with_clock(sample)[main.time], given.time_format)
        plan.add("time", reader, "time", "orders the rows")
    if main.clock:
        plan.roles[main.clock] = ColumnRole(main.clock, "time", "the time of day")
    for name in main.extras:
        plan.add(EXTRA + name, cells.extra_reader(name, guarded=guarded), "request")
    if "placement" in main.extras:
        # The policy learns the placement as one more label.
        names = plan.readers[EXTRA + "placement"].parse
        plan.readers[CONTEXT + PLACEMENT_FIELD] = Reader(
            "placement", lambda raw: names(raw).replace(DEFAULT_PLACEMENT, None)
        )


def _blank_reward(plan: Plan, sample: pl.Series) -> tuple[float | None, str]:
    """What an empty reward means: NaN for a row to leave out, None for a mistake."""
    if plan.main.extras or plan.main.totals:
        return float("nan") if plan.main.extras else 0.0, ""
    has_zeros = (as_numbers(sample) == 0).any()
    if not plan.has_ratings and not has_zeros and sample.null_count() > 0.2 * len(sample):
        return 0.0, "an empty cell is 0"
    return None, ""


def _plan_other_columns(
    plan: Plan, survey: Survey, names: list[str], catalog_columns: Collection[str], *, only_chosen: bool
) -> None:
    sample = survey.sample
    items = plan.readers["item"].parse(sample[plan.main.item])
    rewards = plan.readers["reward"].parse(sample[plan.main.reward])
    for name in names:
        reason = None
        if plan.main.totals and not _OTHER_TOTALS.isdisjoint(name_words(name)):
            reason = DESCRIBES_OUTCOME
        elif not name.startswith(FIELD_PREFIX):
            reason = _uselessness(survey, name) or leak(
                _comparable(sample[name]), items, rewards, catalog_columns
            )
        if reason == DESCRIBES_ITEM:
            plan.set_aside_for_items(name)
        elif reason or only_chosen:
            plan.ignore(name, reason or "not named as context")
        else:
            _plan_context(plan, sample[name])


def _comparable(sample: pl.Series) -> pl.Series:
    """Text with its zeros and markers of missing values made null."""
    if sample.dtype != pl.String:
        return sample
    return sample.replace(_ZEROS, None) if sample.is_in(_ZEROS).any() else sample


def _uselessness(survey: Survey, name: str) -> str | None:
    if name in survey.head.columns and uselessness(survey.head[name]) == "a row number":
        return "a row number"
    if _REQUEST_ID.fullmatch(name_key(name)):
        return "a code"
    reason = uselessness(survey.sample[name])
    # A field that is constant in this log may vary in the next one, or in requests.
    is_doubtful = (
        reason == "a code" and survey.sample.height < _ROWS_TO_TELL_A_CODE and "user" in name.lower()
    )
    return None if reason == "the same in every row" or is_doubtful else reason


def _plan_context(plan: Plan, sample: pl.Series) -> None:
    reader = cells.context_reader(sample)
    kind = cells.describe(reader.parse(sample.head(1)).dtype)
    is_whole_context = name_key(sample.name) == "context" and kind == "vectors"
    name = UNNAMED if is_whole_context else without_type(sample.name).removeprefix(FIELD_PREFIX)
    plan.add(CONTEXT + name, reader, "context", kind)
