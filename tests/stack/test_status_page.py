"""The status page, as headless Chromium shows it."""

import json
import re
import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

from harness import wait

# Short enough for the page to show whole. Each would leave an element behind, in text or in an attribute.
MODEL = '"><img id=planted src=x>'
MEMBER = "'><b id=planted>&amp;</b>"


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; has install.sh run?"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.set_default_timeout(1000 * wait.PATIENCE)
        yield page


def test_the_demo_shows_its_drifting_field(stack, page):
    demo = stack.demo()
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def drift_is_placed():
        time.sleep(1)  # Leave the cores to the demo between page loads.
        page.goto(demo.url)
        # A first sign of the drift can come before there is enough of it to name the model.
        cards = page.locator("#moved article", has_text="vendor.tax_id null").filter(has_text="small-2026-11")
        return cards.all_inner_texts()

    [card] = wait.until(drift_is_placed, "vendor.tax_id among what moved", timeout=2 * wait.PATIENCE)

    assert "invoice" in card
    before, after = map(float, re.findall(r"([\d.]+)%", card))
    assert before < 10 < after
    assert [url for url in requested if not url.startswith((demo.url, "data:"))] == []


def test_markup_in_events_is_plain_text(kafka, stack, page, tmp_path):
    schema = tmp_path / "schemas/ticket/1.json"
    schema.parent.mkdir(parents=True)
    schema.write_text(json.dumps({"type": "object", "properties": {"queue": {"enum": ["billing", "login"]}}}))
    topic = kafka.topic()
    daemon = stack.daemon(topic, "--schemas", tmp_path / "schemas")
    event = {"schema": "ticket", "schema_version": 1, "model": MODEL, "id": MODEL}
    queues = ["billing", MEMBER] * 50 + ["said-only-once"]
    produced = topic.produce({**event, "output": {"queue": queue}} for queue in queues)
    wait.until_equal(daemon.processed, produced, "the events processed")

    shown = ""
    for path in ("/", "/?schema=ticket"):
        page.goto(daemon.url + path)
        assert page.locator("#planted").count() == 0
        shown += page.locator("body").inner_text()

    assert MODEL in shown
    assert MEMBER in shown
    assert "said-only-once" not in shown
