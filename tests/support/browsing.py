"""Steps that tests of the dashboard share."""

from playwright.sync_api import expect

PHONE = {"width": 375, "height": 700}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def open_tab(page, name):
    tab = page.get_by_role("navigation", name="Result").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def expect_to_fit_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(before)


def expect_plot(page, name):
    """Returns the plot once Plotly has drawn data in it."""
    plot = page.get_by_role("img", name=name)
    expect(plot.locator(".trace").first).to_be_attached()
    return plot


def choose_files(page, **texts):
    """Each keyword is the name of a CSV file."""
    files = [
        {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": text.encode()}
        for name, text in texts.items()
    ]
    page.locator("input[type=file]").set_input_files(files)


def downloaded(page, control):
    with page.expect_download() as started:
        control.click()
    return started.value.path()


def job_in_address(page):
    return page.url.partition("#/jobs/")[2].partition("/")[0]
