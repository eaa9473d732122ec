import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program
from tests.support.service import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)

_QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=_QUIET_BROWSER)
        yield launched
        launched.close()


@pytest.fixture
def expected_errors():
    """Patterns to add to: Chromium logs every refused request as an error."""
    return []


@pytest.fixture(scope="module")
def context(browser):
    """One for a file's tests: opening it, and filling its cache, outweighs most of them."""
    opened = browser.new_context(
        viewport={"width": 1280, "height": 800}, color_scheme="light", reduced_motion="reduce"
    )
    opened.set_default_timeout(PATIENCE_SECONDS * 1000)
    return opened


@pytest.fixture
def page(context, expected_errors):
    """Fails its test on any other console error, and on a request to another host."""
    opened, errors, addresses = context.new_page(), [], []
    opened.on("console", lambda message: message.type == "error" and errors.append(message.text))
    opened.on("pageerror", lambda error: errors.append(error.stack))
    opened.on("request", lambda request: addresses.append(request.url))
    yield opened
    opened.evaluate("localStorage.clear()")
    opened.close()
    assert [
        text for text in errors if not any(re.search(one, text) for one in expected_errors)
    ] == []
    assert [url for url in addresses if not re.match(r"(blob:)?http://127\.0\.0\.1:", url)] == []
