"""Keys, deletion and polling, on services where no job ever starts."""

from playwright.sync_api import expect

from tests.support.browsing import button, choose_files, expect_title, job_in_address, link, rows
from tests.support.service import PATIENCE_SECONDS, Service

EDGES = "source,target\n" + "".join(f"n{i},n{(i + 1) % 30}\n" for i in range(30))
KEY, READ_KEY = "full-key-0123456789abcdef", "read-key-0123456789abcdef"


def test_polling_outlasts_a_restart(page, idle, expected_errors):
    expected_errors.append("net::ERR_")
    job = idle.submit(idle.upload())
    page.goto(f"{idle.url}/#/jobs/{job['id']}")
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    outage = page.get_by_text("The service does not answer")
    idle.stop()
    try:
        expect(outage).to_be_visible()
    finally:
        idle.start()
    idle.cancel(job)
    expect(page.get_by_text("The job was cancelled")).to_be_visible()
    expect(outage).to_be_hidden()


def test_deleting_a_job_asks_first(page, idle, expected_errors):
    expected_errors.append("status of 404")
    job = idle.cancel(idle.submit(idle.upload()))
    page.goto(f"{idle.url}/#/jobs/{job['id']}")
    button(page.get_by_role("main"), "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect_title(page, "Jobs")
    page.go_back()
    expect_title(page, "Not found")


def test_the_theme_follows_the_system_until_it_is_switched(page, idle):
    root = page.locator("html")
    page.emulate_media(color_scheme="dark")
    page.goto(f"{idle.url}/#/no/such/page")
    expect_title(page, "Not found")
    expect(root).to_have_css("color-scheme", "dark")
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(root).to_have_attribute("data-theme", "light")


def test_a_key_is_asked_for_and_an_empty_service_offers_the_example(
    browser, page, tmp_path, expected_errors
):
    def enter(key):
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    expected_errors.append("status of 401")
    with Service(tmp_path, workers=0, api_keys=KEY, read_keys=READ_KEY) as guarded:
        page.goto(guarded.url)
        button(page, "Cancel").click()
        expect(page.get_by_role("alert")).to_contain_text("This service needs a key.")
        button(page, "Enter a key").click()
        enter("wrong")
        expect(page.get_by_text("does not know that key")).to_be_visible()
        enter(READ_KEY)
        expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
        expect(button(page, "Try the example graph")).to_be_disabled()
        expect(page.locator("input[type=file]")).to_be_disabled()

        button(page, "API key").click()
        with page.expect_response("**/v1/graphs?*"):
            enter(KEY)
        expect(page.get_by_text("Read-only", exact=True)).to_be_hidden()
        page.reload()
        button(page, "Try the example graph").click()
        expect(page.get_by_text("Waiting to start")).to_be_visible()
        job = guarded.job(job_in_address(page))
        assert job["config"]["positive_class"] == "mule"
        link(page, "steadygraph").click()
        expect(page).to_have_url(f"{guarded.url}/#/jobs/{job['id']}")
        page.goto(f"{guarded.url}/#/graphs/new")
        choose_files(page, edges=EDGES)
        expect(rows(page, "Columns").first).to_be_visible()
        assert KEY not in page.evaluate("JSON.stringify(localStorage)")

        button(page, "API key").click()
        page.get_by_label("Remember it").check()
        button(page, "Save").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(rows(page, "Columns").first).to_be_visible()
        other = page.context.new_page()
        other.goto(f"{guarded.url}/#/jobs")
        expect_title(other, "Jobs")
        button(other, "API key").click()
        other.get_by_label("Forget it").check()
        button(other, "Save").click()
        expect(page.get_by_text("This service needs a key.")).to_be_visible()
        other.close()

        enter(READ_KEY)
        expect(page.get_by_text("Nothing can be uploaded")).to_be_visible()
        page.goto(f"{guarded.url}/#/jobs/new")
        expect(page.get_by_text("No job can be started")).to_be_visible()
        expect(button(page, "Start the job")).to_be_disabled()

        signed_in = browser.new_page(http_credentials={"username": "", "password": READ_KEY})
        signed_in.set_default_timeout(PATIENCE_SECONDS * 1000)
        signed_in.goto(f"{guarded.url}/docs#/graphs/list_graphs")
        signed_in.get_by_role("button", name="Authorize", exact=True).click()
        signed_in.locator(".auth-container input").fill(READ_KEY)
        button(signed_in, "Apply credentials").click()
        button(signed_in, "Close").click()
        button(signed_in, "Try it out").click()
        button(signed_in, "Execute").click()
        expect(signed_in.locator(".live-responses-table")).to_contain_text('"example"')
        signed_in.close()


# Last, as its clock stays in the browser's context.
def test_polling_uses_etags_and_rests_while_the_tab_is_hidden(page, idle):
    def set_hidden(hidden):
        page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    job = idle.submit(idle.upload())
    page.clock.install()
    with page.expect_response(
        lambda response: job["id"] in response.url and response.status == 304
    ):
        page.goto(f"{idle.url}/#/jobs/{job['id']}")
    set_hidden(True)
    polls = []
    page.on("request", lambda request: polls.append(request.url))
    for _ in range(10):
        page.clock.run_for(60_000)
    assert len(polls) <= 1  # One may have been on its way.

    idle.cancel(job)
    set_hidden(False)
    expect(page.get_by_text("The job was cancelled")).to_be_visible()
