"""Options that name the columns of a file. A command takes a group of them as its parameter `columns`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bandwood.cli.options import column_names

if TYPE_CHECKING:
    from bandwood.catalog import ItemColumns
    from bandwood.logs import LogColumns
    from bandwood.observations import EventColumns


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


@dataclass(frozen=True, kw_only=True)
class CatalogOptions:
    id: Annotated[str | None, _column("The catalog's column of item ids.")] = None
    category: Annotated[list[str] | None, _column("The category path. Repeat it for each level.")] = None
    embedding: Annotated[str | None, _column("The catalog's column of vectors.")] = None
    title: Annotated[str | None, _column("The items' display names.")] = None
    ignore: Annotated[list[str] | None, _column("A column to leave out. May be repeated.")] = None

    def of_items(self) -> "ItemColumns":
        from bandwood.catalog import ItemColumns

        levels, ignored = column_names(self.category), column_names(self.ignore) or ()
        return ItemColumns(
            id=self.id, category=levels, embedding=self.embedding, title=self.title, ignore=ignored
        )


@dataclass(frozen=True, kw_only=True)
class _RowOptions(CatalogOptions):
    item: Annotated[str | None, _column("The item of each row.")] = None
    time: Annotated[str | None, _column("When each row happened.")] = None
    time_format: Annotated[str | None, Option(metavar="PATTERN", help="How times are written: %d/%m/%Y.")] = (
        None
    )
    context: Annotated[list[str] | None, _column("Use only these columns as context. May be repeated.")] = (
        None
    )
    skip_bad_rows: Annotated[bool, Option("--skip-bad-rows", help="Count bad rows, and go on.")] = False

    def _shared(self, has_catalog: bool) -> dict[str, Any]:
        """With no catalog, the options for its columns name those of the other files."""
        return {
            "item": self.item or (None if has_catalog else self.id),
            "time": self.time,
            "time_format": self.time_format,
            "context": column_names(self.context),
            "ignore": self.of_items().ignore,
        }


@dataclass(frozen=True, kw_only=True)
class LogOptions(_RowOptions):
    reward: Annotated[str | None, _column("The log's clicks, ratings or revenue.")] = None
    probability: Annotated[str | None, _column("The chance with which each item was shown.")] = None
    position: Annotated[str | None, _column("Each item's place in the list.")] = None

    def of_log(self, *, has_catalog: bool) -> "LogColumns":
        from bandwood.logs import LogColumns

        features = [*self.of_items().levels, *filter(None, [self.title, self.embedding])]
        return LogColumns(
            reward=self.reward,
            probability=self.probability,
            position=self.position,
            item_features=() if has_catalog else features,
            **self._shared(has_catalog),
        )


@dataclass(frozen=True, kw_only=True)
class EventOptions(_RowOptions):
    user: Annotated[str | None, _column("Who did each event.")] = None
    event_kind: Annotated[str | None, _column("What each event is: a view, a purchase and so on.")] = None
    order: Annotated[str | None, _column("What groups the lines of an order.")] = None
    value: Annotated[str | None, _column("Each order line's total.")] = None

    def of_events(self, *, has_catalog: bool) -> "EventColumns":
        from bandwood.observations import EventColumns

        return EventColumns(
            user=self.user,
            kind=self.event_kind,
            order=self.order,
            value=self.value,
            title=None if has_catalog else self.title,
            category=None if has_catalog else next(iter(self.of_items().levels), None),
            **self._shared(has_catalog),
        )


@dataclass(frozen=True, kw_only=True)
class FitOptions(LogOptions, EventOptions):
    pass
