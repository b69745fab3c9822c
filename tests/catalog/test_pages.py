"""The examples on the manual's pages about the catalog and about filters."""

import doctest
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["catalog.md", "rules.md"])
def test_the_examples_give_what_the_page_shows(page):
    path = Path(__file__).parents[2] / "docs" / page
    result = doctest.testfile(
        str(path), module_relative=False, optionflags=doctest.ELLIPSIS, encoding="utf-8"
    )
    assert result.attempted > 3 and not result.failed
