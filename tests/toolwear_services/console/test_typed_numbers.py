"""Numbers and questions, through the API, a form without the script, and Chromium."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import toolwear_services.console
from infra.downloads import chromium
from tests.support.console import serving, words

T1 = {"machine": "mill", "pocket": "1"}
expect.set_options(timeout=60_000)


def measured(shop):
    return sorted(entry.wear_um for entry in shop.entries() if entry.wear_um is not None)


def test_no_page_has_a_field_that_drops_a_comma():
    templates = Path(toolwear_services.console.__file__).with_name("templates").glob("*.html")
    assert [path.name for path in templates if '"number"' in path.read_text()] == []


def test_a_program_and_a_plain_form_are_asked_and_can_confirm(shop, client):
    for call in ("measure", "change"):
        asked = client.post(f"/api/v1/{call}", json=T1 | {"wear_um": 8})
        assert (asked.status_code, "Is it right?" in asked.json()["detail"]) == (428, True)
    assert "could mean 1234 or 1.234" in client.post("/api/v1/measure", json=T1 | {"wear_um": "1,234"}).text
    client.post("/api/v1/measure", json=T1 | {"wear_um": "8 thou"})
    client.post("/api/v1/measure", json=T1 | {"wear_um": 9, "confirmed": True})
    page = client.post("/do/change", data=T1 | {"wear_um": "2,5 mm"})
    assert "Yes, record it" in words(page) and measured(shop) == [9, 203.2]
    client.post("/do/change", data=dict(re.findall(r'name="(\w+)" value="([^"]*)"', page.text)))
    assert measured(shop) == [9, 203.2, 2500]


@pytest.mark.parametrize(("language", "half"), [("de-DE", "0,5"), ("en-US", "0.5")])
def test_what_is_typed_is_taken_as_meant_in_any_browser(shop, language, half):
    with sync_playwright() as playwright, serving(shop.plant, shop.database) as address:
        # A field follows the browser's own language, which a page's locale does not set.
        # Debian's Chromium has other languages than English only with the package chromium-l10n.
        own = os.environ | {"LANGUAGE": language.replace("-", "_")}
        browser = playwright.chromium.launch(executable_path=chromium(), args=[f"--lang={language}"], env=own)
        page = browser.new_page(locale=language)
        page.set_default_timeout(60_000)

        def enter(label, text):
            page.get_by_label(label).clear()
            page.keyboard.type(f"{text}\n")

        page.goto(f"{address}/tools/{shop.tool().life.id}")
        assert page.evaluate("(0.5).toLocaleString()") == half
        page.get_by_text("Enter a measurement").click()
        enter("Flank wear", "0,21")
        expect(page.locator(".refusal")).to_contain_text("add the unit, as in 0.21 mm")
        enter("Flank wear", "8")
        expect(page.locator(".refusal")).to_contain_text("Is it right?")
        page.get_by_label("Flank wear").fill("9")
        expect(page.get_by_role("button", name="Yes, record it")).to_have_count(0)
        enter("Flank wear", "0,021 mm")
        page.get_by_role("button", name="Yes, record it").click()
        expect(page.get_by_role("status")).to_contain_text("measured")
        page.get_by_text("Edit its type").click()
        enter("Cutting time so far", "62,5")
        expect(page.get_by_role("status")).to_contain_text("62.5 min")
    assert measured(shop) == [21]
