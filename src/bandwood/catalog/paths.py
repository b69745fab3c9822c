"""Category paths: how people write them, and how the catalog keeps them."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, product
from typing import Any, TypeAlias

import msgspec

from bandwood.catalog.rows import MEMBER
from bandwood.errors import BandwoodError, brief
from bandwood.tables import name_key

Path: TypeAlias = tuple[str, ...]

SEPARATOR = " > "
LEVEL = "\x1e"  # between the levels of a stored path, since a level may hold any visible character
MAX_LEVELS = 32
MAX_PATH_CHARACTERS = 1_000
MAX_CATEGORIES = 1_000  # of one item

# A ">" that closes a "<", or that stands before a number as in "Over >55", is part of a name.
_DIVIDER = re.compile(r"<[^<>]*[^<>\s]>|(?:^|(?<=\s))>(?=[\d=$€£])|([>›])")
_NO_SEPARATORS = str.maketrans(LEVEL + MEMBER, "  ")


def parse_path(text: str) -> Path:
    """The levels of `Home > Kitchen`."""
    cuts = [-1, *(match.start() for match in _DIVIDER.finditer(text) if match[1]), len(text)]
    return as_path(text[start + 1 : stop] for start, stop in pairwise(cuts))


def as_path(levels: Iterable[Any]) -> Path:
    """Levels that are already apart, without the blank ones."""
    names = (str(level).translate(_NO_SEPARATORS).strip() for level in levels if level is not None)
    return tuple(filter(None, names))


def lists_paths(column: str) -> bool:
    """Whether a column's name is a plural, so that a cell may name several categories."""
    key = name_key(column)
    return bool(re.search(r"[^sui]s$", key)) and not key.endswith(("levels", "crumbs", "parts"))


def as_list(cell: str) -> list[Any] | None:
    """The members of a cell that is a list: in JSON, as Python prints it, or each after a MEMBER."""
    if cell.startswith(MEMBER):
        return list(cell[1:].split(MEMBER))
    if re.match(r"""\[+\s*(["'{\]]|.*,)""", cell) and cell.endswith("]"):
        for parse in (msgspec.json.decode, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(members := parse(cell), list):
                    return members
    return None


def split_members(cell: str, marks: str) -> list[str]:
    r"""Text cut at any of some marks. WooCommerce writes a comma inside a name as `\,`."""
    return [member.replace("\\,", ",") for member in re.findall(rf"(?:\\,|[^{marks}])+", cell)]


def paths_in(cell: str | None, *, several: bool, commas: bool = True) -> list[Path]:
    """The categories in one cell, the deepest first. A list is one path, unless the column has `several`."""
    members = as_list(cell or "")
    if members is not None:  # shops' APIs give each category as an object
        members = [m.get("name", m.get("title")) if isinstance(m, dict) else m for m in members]
    if not several:
        return [parse_path(cell or "") if members is None else as_path(members)]
    if members is None:
        members = split_members(cell or "", _marks(cell or "", commas))
    paths = [as_path(m) if isinstance(m, list) else parse_path(str(m)) for m in members if m is not None]
    return sorted(paths, key=len, reverse=True) or [()]


def _marks(cell: str, commas: bool) -> str:
    """What separates several categories. A semicolon may instead end `&amp;`."""
    return "|" if not commas else ",|" if re.search(r"&#?\w+;", cell) else ",;|"


def stored(columns: Sequence[list[Path]], *, are_levels: bool) -> str | None:
    """An item's categories as one cell, from its paths in each column. The tree goes by the first."""
    joined: Iterator[Path] = (sum(parts, ()) for parts in product(*columns))
    paths = list(dict.fromkeys(islice(joined if are_levels else chain(*columns), MAX_CATEGORIES + 1)))
    if len(paths) > MAX_CATEGORIES:
        raise BandwoodError(f"is in over {MAX_CATEGORIES:,} categories")
    if any(len(path) > MAX_LEVELS or len(LEVEL.join(path)) > MAX_PATH_CHARACTERS for path in paths):
        raise BandwoodError(
            f"has a category of over {MAX_LEVELS} levels or {MAX_PATH_CHARACTERS:,} characters"
        )
    paths.sort(key=lambda path: path == ("Uncategorized",))  # what shops put where none was chosen
    above = {path[:length] for path in paths for length in range(len(path))}
    return MEMBER.join(LEVEL.join(path) for path in paths if path and path not in above) or None


def main_path(cell: str | None) -> Path:
    """The category under which the tree holds an item."""
    return tuple(cell.partition(MEMBER)[0].split(LEVEL)) if cell else ()


def written(cell: str) -> list[str]:
    """An item's categories as people read them."""
    return cell.replace(LEVEL, SEPARATOR).split(MEMBER)


def holders(cell: str) -> list[str]:
    """An item's categories and all those above them, as people read them."""
    return [above for path in cell.split(MEMBER) for above in beginnings(path.split(LEVEL))]


def beginnings(levels: Sequence[str]) -> list[str]:
    return [SEPARATOR.join(levels[: length + 1]) for length in range(len(levels))]


def unknown_category(path: Path, known: Iterable[Path]) -> BandwoodError:
    alike = (other for other in known if other and other[-1].casefold() == path[-1].casefold())
    guess = SEPARATOR.join(next(alike, ()))
    cure = f"Did you mean {guess!r}?" if guess else "Give a path from the top, such as 'Home > Kitchen'."
    return BandwoodError(f"The catalog has no category {brief(SEPARATOR.join(path))}. {cure}")
