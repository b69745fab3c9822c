"""Which columns of a table are an item's id, category path, embedding and title."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bandwood.errors import BandwoodError
from bandwood.tables import find_column, is_identifier, name_key
from bandwood.tables.columns import as_names, by_key, listed, named_column

_IDS = ["id", "item_id", "product_id", "handle", "url_handle", "handle_id", "article_id"]
_LIKELY_IDS = ["item", "product", "slug", "asin", "isbn", "ean", "gtin", "upc"]
_EMBEDDINGS = ["embedding", "embeddings", "vector"]
_TITLES = ["title", "name", "product_name", "product_title", "item_name", "item_title", "headline"]
_TITLES += ["movie_title", "book_title", "article_title"]
# Each list gives the levels of a path from the top, as far as a table has them.
_PATHS = [
    ["category_path"],
    ["category"],
    ["categories"],
    ["product_categories"],
    [f"category_{level}" for level in range(9)],
    [f"category_level_{level}" for level in range(9)],
    ["department", "section", "main_category", "product_category", "aisle", "product_type"],
    ["google_product_category"],
]


@dataclass(frozen=True, kw_only=True)
class ItemColumns:
    """Names for the roles that a catalog's columns play. A role left at None goes by the usual names."""

    id: str | None = None
    category: str | Sequence[str] | None = None  # a path, or a column for each of its levels
    embedding: str | None = None
    title: str | None = None
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.category is not None:
            object.__setattr__(self, "category", as_names(self.category))
        object.__setattr__(self, "ignore", as_names(self.ignore))

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.category or ())

    def ignores(self, column: str) -> bool:
        return name_key(column) in map(name_key, self.ignore)

    def found_in(self, header: Sequence[str]) -> "ItemColumns":
        """These roles as the table spells them, with the open ones filled from the usual names."""
        given = map(name_key, filter(None, [self.id, *self.levels, self.embedding, self.title]))
        taken = {*given, *map(name_key, self.ignore)}
        free = [column for column in header if name_key(column) not in taken]
        levels = [named_column(header, level, "--category") for level in self.levels]
        return ItemColumns(
            id=_named(header, self.id, "id") or _usual_id(free, header),
            category=levels if self.category is not None else _usual_path(free),
            embedding=_named(header, self.embedding, "embedding") or _usual(free, _EMBEDDINGS, "embedding"),
            title=_named(header, self.title, "title") or _first(free, _TITLES),
            ignore=self.ignore,
        )

    def found_again(self, header: Sequence[str], features: Collection[str]) -> "ItemColumns":
        """The roles in a later table. It may lack some, or use the usual names; features stay features."""

        def kept(column: str | None) -> str | None:
            return column if column is not None and name_key(column) in map(name_key, header) else None

        found = ItemColumns(
            id=kept(self.id),
            category=[level for level in self.levels if kept(level)] or None,
            embedding=kept(self.embedding),
            title=kept(self.title),
            ignore=[*self.ignore, *features],
        ).found_in(header)
        if found.id != self.id and not (kept(self.id) or is_identifier(str(found.id))):
            raise BandwoodError(f"The items have no column {self.id!r}. Give each its id under that name.")
        return replace(found, ignore=self.ignore)


def _named(header: Sequence[str], given: str | None, role: str) -> str | None:
    return given and named_column(header, given, f"--{role}")


def _usual(header: Sequence[str], names: Sequence[str], role: str) -> str | None:
    return find_column(header, names, f"item {role}", f"--{role}")


def _first(header: Sequence[str], names: Sequence[str]) -> str | None:
    return next(filter(None, map(by_key(header).get, map(name_key, names))), None)


def _usual_id(free: Sequence[str], header: Sequence[str]) -> str:
    """Beside another id, a SKU is that of a variant."""
    found = _usual(free, _IDS, "id") or _usual(free, ["sku"], "id")
    if found is None and free and free[0] == header[0] and (len(header) == 1 or is_identifier(free[0])):
        found = free[0]
    found = found or _usual(free, _LIKELY_IDS, "id")
    if found is None:
        raise BandwoodError(f"No column holds the item ids. Name one of {listed(header)} with --id.")
    return found


def _usual_path(header: Sequence[str]) -> list[str]:
    keys = set(map(name_key, header))
    levels = next((path for path in _PATHS if keys.intersection(map(name_key, path))), [])
    present = [level for level in [*levels, "subcategory"] if name_key(level) in keys]
    return [column for level in present if (column := _usual(header, [level], "category"))]
