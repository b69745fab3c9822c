"""Helpers for the tests of pages, in headless Chromium."""

from contextlib import contextmanager

PHONE = {"width": 390, "height": 800}
MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1> 16:9"


@contextmanager
def opened(browser, url, **options):
    """A page whose scripts must not fail. `page.fetched` has the addresses that it asked for."""
    with browser.new_page(timezone_id="UTC", **options) as page:
        page.fetched, errors = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert not errors and page.evaluate("window.ran") is None


def assert_legible_and_whole(page):
    """No text is tiny, or reaches past the page or the box that holds it."""
    faults = page.evaluate("""() => [...document.querySelectorAll("main *:not(.uplot *, svg *, option)")]
        .filter((each) => each.checkVisibility() && each.textContent.trim())
        .filter((each) => parseFloat(getComputedStyle(each).fontSize) < 11
            || each.getBoundingClientRect().right > document.documentElement.clientWidth
            || each.scrollWidth > each.clientWidth + 1 && each.clientWidth && !each.matches("select"))
        .map((each) => each.outerHTML.slice(0, 200))""")
    assert not faults
