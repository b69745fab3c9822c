"""What the lines of an export say about their items, beyond the id."""

from functools import cached_property

import polars as pl

from bandwood.catalog import Catalog

_TITLE_AS_ID_CHARACTERS = 200


class Titles:
    """Finds the item of a line that has no SKU. With no catalog, the title itself serves as the id."""

    def __init__(self, catalog: Catalog | None) -> None:
        self._catalog = catalog

    def ids(self, titles: pl.Series) -> pl.Series:
        found = {title: self._id(title) for title in titles.unique().drop_nulls()}
        return titles.replace_strict(found, default=None, return_dtype=pl.String)

    def _id(self, title: str) -> str:
        # Shops add the variant to the product's title, as in `Apron - Small`.
        found = self._known.get(title) or self._known.get(title.rpartition(" - ")[0])
        return found or title[:_TITLE_AS_ID_CHARACTERS]

    @cached_property
    def _known(self) -> dict[str | None, str]:
        catalog = self._catalog
        return {} if catalog is None else {catalog.title(item): item for item in catalog.leaf}


class Descriptions:
    """Gathers each item's title, category and price, for a shop that has given no catalog."""

    def __init__(self, roles: dict[str, str]) -> None:
        self._texts = [role for role in ("title", "category") if role in roles]
        self._prices = [pl.col("price").median()] * ("price" in roles)
        self._found: list[pl.DataFrame] = []

    def add(self, lines: pl.DataFrame) -> None:
        if self._texts or self._prices:
            self._found.append(lines.group_by("item", *self._texts).agg(*self._prices, lines=pl.len()))

    def commonest(self) -> pl.DataFrame:
        if not self._found:
            return pl.DataFrame(schema={"id": pl.String})
        found = pl.concat(self._found).rename({"item": "id"}).sort(pl.all())
        found = found.sort("lines", descending=True, maintain_order=True).drop("lines")
        return found.group_by("id").agg(pl.all().first(ignore_nulls=True))
