"""A stream from its start to a retraining, and back."""

from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    rows,
)
from tests.support.payments import payments, train_on_payments, unlabelled


def test_alerts_appear_and_take_verdicts_and_a_retraining_can_be_undone(page, service, client):
    first, later, route = train_on_payments(client).model_id, payments()[1], "/v1/streams/my cards"
    page.goto(f"{service.url}/#/models/{first}")
    button(page, "Start a stream").click()
    page.get_by_label("Name", exact=True).fill("my cards")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No event has come yet")).to_be_visible()

    service.http.post(f"{route}/events", json={"items": unlabelled(later.head(200))})
    top = service.get(f"{route}/events", alert=True, sort="-risk")["items"][0]
    expect(rows(page, "Alerts").first).to_contain_text(top["id"])
    day = service.get(route)["days"][-1]
    expect(page.locator(".stat").first).to_have_text(f"Events{day['events']}{day['day']}")
    expect_to_fit_a_phone(page)
    for name in ("not fraud", "Undo", "fraud"):
        button(rows(page, "Alerts").first, name).click()
    expect(button(page, "Undo")).to_be_visible()
    assert [one["label"] for one in service.get(f"{route}/verdicts")["items"]] == ["0", None, "1"]
    link(page, "Days").click()
    expect(rows(page, "Days")).to_have_count(len(service.get(route)["days"]))

    service.http.post(f"{route}/events", json={"items": later.slice(200).to_dicts()})
    button(page, "Retrain").click()
    expect(
        page.get_by_text("The stream went over").or_(page.get_by_text("The stream kept"))
    ).to_be_visible()
    job = service.job(job_in_address(page))
    expect(page.get_by_text(service.result(job)["comparison"]["reason"])).to_be_visible()

    link(page, "Streams").click()
    link(page, "my cards").click()
    button(page, "Change").click()
    page.get_by_label("Model", exact=True).select_option(job["model_id"])
    page.get_by_label("Threshold").fill("0.5")
    page.get_by_label("Why").fill("<b>Fewer")
    button(page, "Save").click()
    expect(page.get_by_text("Alerts from a risk of 0.5")).to_be_visible()
    link(page, "History").click()
    expect(rows(page, "History").filter(has_text="<b>Fewer")).to_have_count(1)
    button(page, "Go back to this model").click()
    expect(page.get_by_text("Back to the model of")).to_be_visible()
    assert service.get(route)["model_id"] == first
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect_title(page, "Streams")
