import shutil

import pytest


# Playwright keeps an event loop running, so it must stop before another module starts one.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    from tests.service.conftest import missing
    from tests.service.servers import PATIENCE

    if not (program := shutil.which("chromium")):
        missing("Chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser
