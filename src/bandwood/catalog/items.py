"""From a user's table to one row per item, in the kinds of column that the catalog keeps."""

import re
from collections.abc import Callable, Iterable, KeysView, Mapping
from dataclasses import dataclass, replace
from functools import cache
from hashlib import blake2b
from urllib.parse import quote

import numpy as np
import polars as pl

from bandwood.arrays import Longs
from bandwood.catalog import paths, variants
from bandwood.catalog.cells import TEXT_CHARACTERS, kept_text, read_column, unreadable
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.embeddings import read_embeddings
from bandwood.catalog.exports import MERCHANT, OTHER, SHOPIFY, Export, export_of
from bandwood.catalog.roles import CATEGORIES, EMBEDDING, ID, ROLE_NAMES, TITLE, VARIANTS
from bandwood.catalog.rows import MEMBER, Column, Table, in_turns, texts
from bandwood.errors import BandwoodError, brief
from bandwood.tables import ColumnRole, Source, as_ids, name_key, read_table, uselessness
from bandwood.tables.columns import by_key

MAX_ID_CHARACTERS = 2_000
MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Items:
    table: Table
    columns: ItemColumns  # `category` is None where the export's own columns give the categories
    export: Export
    roles: list[ColumnRole]  # of the columns that are not candidates for features
    merged_rows: int = 0
    unreadable: tuple[str, ...] = ()  # a remark for each column with cells that could not be read


@dataclass(frozen=True)
class Known:
    """The catalog that a table of changes is for."""

    table: Table
    export: Export
    products: Callable[[list[str]], list[str]]  # puts its product's id in place of a variant's


def read_items(source: Source, columns: ItemColumns, known: Known | None = None) -> Items:
    """Read a new catalog, or a table of changes to a `known` one."""
    table = _table(source, columns)
    kept = known.table if known else {}
    export = known.export if known and known.export is not OTHER else export_of(table.columns)
    if table.is_empty():
        return Items({ID: Column("text", texts([]))}, columns, export, [])
    table = variants.as_offered(table, export)
    layout = _Layout.of(table, columns, export, kept)
    with_ids = table.with_columns(_ids(table, layout, known))
    products = variants.merged(with_ids, layout.parent, layout.skus, export)
    roles, used = layout.roles(), layout.consumed()
    others = [name for name in table.columns if name not in used]
    dropped = {name: _why_dropped(products[name], layout.columns, kept) for name in others}
    roles += [ColumnRole(name, "ignored", reason) for name, reason in dropped.items() if reason]
    read, remarks = _other_columns([products[name] for name in others if not dropped[name]], kept)
    read = _role_columns(products, layout, kept) | _links(products[ID], layout) | read
    return Items(read, layout.columns, export, roles, len(table) - len(products), remarks)


def shuffled_order(ids: Iterable[str], seed: int) -> Longs:
    """An order that depends on the ids and the seed alone, so that no place in a file is favoured."""
    salt = f"{seed} ".encode()
    digests = b"".join([blake2b(salt + item.encode(), digest_size=8).digest() for item in ids])
    return np.argsort(np.frombuffer(digests, "<u8"))


@dataclass(frozen=True)
class _Layout:
    """Which columns of one table play a role."""

    columns: ItemColumns
    export: Export
    categories: list[str]
    parent: str | None
    skus: list[str]

    @classmethod
    def of(cls, table: pl.DataFrame, given: ItemColumns, export: Export, kept: Table) -> "_Layout":
        """A column that a catalog has `kept` as an ordinary one gets no role in a later table."""
        keys = by_key(name for name in table.columns if not given.ignores(name))
        if export is SHOPIFY and given.id is None and "handle" in keys:  # its JSON has an `id` too
            given = replace(given, id=keys["handle"])
        ordinary = kept.keys() - ROLE_NAMES
        if VARIANTS in kept:  # so a later table may name its items by these alone
            ordinary = {name for name in ordinary if name_key(name) not in export.variant_ids}
        # A file made for WooCommerce's importer leaves the ids blank.
        unused = keys["id"] if {"id", "sku"} <= keys.keys() and not table[keys["id"]].count() else None
        header = [name for name in table.columns if name != unused]
        found = given.found_again(header, ordinary) if kept else given.found_in(header)
        own = [keys[key] for key in export.categories if key in keys]
        is_open = given.category is None or (kept and not given.category and ordinary.isdisjoint(own))
        if own and is_open and set(found.levels) <= set(own):
            found = replace(found, category=None)
        parents = [keys[key] for key in export.parents if key in keys]
        parent = next((name for name in parents if name not in ordinary and name != found.id), None)
        skus = [keys[key] for key in export.variant_ids if key in keys and keys[key] != found.id]
        skus = [str(found.id), *skus] if parent else skus
        return cls(found, export, own if found.category is None else list(found.levels), parent, skus)

    def consumed(self) -> set[str | None]:
        """The columns that are kept only in their role. A level of a path is kept apart too, for filters."""
        found, levels = self.columns, self.columns.levels
        return {found.id, found.title, found.embedding, self.parent, levels[0] if len(levels) == 1 else None}

    def roles(self) -> list[ColumnRole]:
        roles = [ColumnRole(str(self.columns.id), "id")]
        roles += [ColumnRole(name, "variant id") for name in self.skus if name != self.columns.id]
        roles += [ColumnRole(self.parent, "product of a variant")] if self.parent else []
        for name in self.categories:
            roles.append(ColumnRole(name, "category", "may list several" if paths.lists_paths(name) else ""))
        return roles + ([ColumnRole(self.columns.embedding, "embedding")] if self.columns.embedding else [])


def _table(source: Source, columns: ItemColumns) -> pl.DataFrame:
    if isinstance(source, range | set | frozenset | KeysView):
        source = list(source)
    elif isinstance(source, pl.Series) or getattr(source, "ndim", None) == 1:
        source = source.to_list() if hasattr(source, "to_list") else source.tolist()
    if isinstance(source, list | tuple) and not any(isinstance(row, Mapping) for row in source):
        if not all(isinstance(item, str | int | np.integer) for item in source):
            raise BandwoodError("An item is neither an id nor a dict. Give a list of ids or a list of dicts.")
        source = [{columns.id or "id": str(item)} for item in source]
    table = variants.with_variant_rows(read_table(source))
    reserved = {*ROLE_NAMES, variants.IS_BUYABLE}.intersection(table.columns)
    return table.rename({name: f"{name} " for name in reserved})


def _ids(table: pl.DataFrame, layout: _Layout, known: Known | None) -> pl.Series:
    """The id of each row's product."""
    column = str(layout.columns.id)
    ids = as_ids(table[column]).alias(ID)
    if layout.parent:
        ids = variants.product_ids(table, ids, layout.parent, layout.export)
    lengths = ids.str.replace(r"^[\s\x00]+$", "").str.len_chars().fill_null(0)
    if len(bad := ((lengths == 0) | (lengths > MAX_ID_CHARACTERS)).arg_true()):
        fault = f"an id of over {MAX_ID_CHARACTERS:,} characters" if lengths[bad[0]] else "no id"
        raise BandwoodError(f"Row {bad[0] + 1} has {fault} in column {column!r}. Correct or drop the row.")
    if known is None or VARIANTS not in known.table:
        return ids
    # A table that has its own variants says itself what is a product, except for a parent that it lacks.
    resolved = pl.Series(ID, known.products(ids.to_list()))
    if not layout.skus:
        return resolved
    return ids.zip_with(ids.is_in(as_ids(table[column]).implode()), resolved) if layout.parent else ids


def _why_dropped(column: pl.Series, found: ItemColumns, kept: Table) -> str | None:
    if found.ignores(column.name):
        return "as asked"
    is_new_text = column.name not in kept and column.dtype == pl.String
    is_nested = is_new_text and uselessness(column.drop_nulls().head(100).unique()) == "nested records"
    return "nested records" if is_nested else None


def _role_columns(products: pl.DataFrame, layout: _Layout, kept: Table) -> Table:
    ids, found = products[ID], layout.columns
    read = {ID: Column("text", texts([*in_turns(ids)]))}
    if layout.categories:
        read[CATEGORIES] = _categories(products, layout)
    if found.embedding and (vectors := read_embeddings(products[found.embedding], ids, kept.get(EMBEDDING))):
        read[EMBEDDING] = vectors
    if found.title is not None:
        titles = kept_text(products[found.title]).str.strip_prefix(MEMBER).str.replace_all(MEMBER, "|")
        read[TITLE] = Column("text", texts([*in_turns(titles.str.head(TEXT_CHARACTERS).replace("", None))]))
    if layout.skus:
        read[VARIANTS] = Column("list", texts([*in_turns(products[VARIANTS].replace("", None))]))
    return read


def _links(ids: pl.Series, layout: _Layout) -> Table:
    """Shopify and WooCommerce export no URL, but a product's page has a fixed path on the shop's site."""
    column, start = layout.export.page
    if not column or not re.fullmatch(column, name_key(str(layout.columns.id))):
        return {}
    return {"permalink": Column("raw", texts([start + quote(item, safe="") for item in ids]))}


def _categories(products: pl.DataFrame, layout: _Layout) -> Column:
    are_levels = layout.columns.category is not None
    plural = list(map(paths.lists_paths, layout.categories))
    repeatable = layout.export is MERCHANT and not are_levels
    paths_in = cache(paths.paths_in)

    @cache
    def cell(*row: str | None) -> str | None:
        found = [
            paths_in(text, several=several or repeatable, commas=several)
            for text, several in zip(row, plural, strict=True)
        ]
        return paths.stored(found, are_levels=are_levels)

    cells: list[str | None] = []
    try:
        cells.extend(map(cell, *(in_turns(kept_text(products[name])) for name in layout.categories)))
    except BandwoodError as fault:
        raise BandwoodError(
            f"Item {brief(products[ID][len(cells)])} {fault}. "
            "Shorten that, or name another column with --category."
        ) from None
    return Column("list", texts(cells))


def _other_columns(columns: list[pl.Series], kept: Table) -> tuple[Table, tuple[str, ...]]:
    """Under the names that the catalog has for them, and a remark for each that has unreadable cells."""
    spelling = by_key(name for name in kept if name not in ROLE_NAMES)
    header = {column.name for column in columns}
    if len((kept.keys() - ROLE_NAMES) | header) > MAX_COLUMNS:
        raise BandwoodError(
            f"The items have over {MAX_COLUMNS:,} columns. Drop some, or make them one embedding."
        )
    read, remarks = {}, []
    for column in columns:
        usual = spelling.pop(name_key(column.name), column.name)
        name = column.name if column.name in kept or usual in header else usual
        read[name] = read_column(column.alias(name), kept[name].kind if name in kept else "blank")
        if len(lost := unreadable(column, read[name])):
            remarks.append(
                f"Cells in column {column.name!r} that are unreadable as a {read[name].kind}, and count as "
                f"blank: {len(lost):,}, such as {brief(lost[0])}."
            )
    return read, tuple(remarks)
