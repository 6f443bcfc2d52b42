"""The console in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.e2e.console.conftest import MARKUP, as_the_owner
from tests.e2e.study import Study, customers

# The lowest WCAG contrast of any text against what lies behind it.
CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (...layers) => {
    for (const color of layers) { canvas.fillStyle = color; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const written = [...document.body.querySelectorAll("*")].filter((e) =>
    e.getClientRects().length && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()));
  const ratios = written.map((e) => light(getComputedStyle(e).color) / light(...behind(e)));
  return [light(...behind(document.body)), Math.min(...ratios.map((r) => Math.max(r, 1 / r)))];
}"""


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
def test_every_page_fits_is_legible_and_keeps_markup_as_text(page, client, story, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(client.console_link())
    for path in story.pages:
        page.goto(path)
        assert MARKUP in page.inner_text("main"), path
        assert page.title().endswith("· Troth"), path
        assert page.locator("main :is(script, img)").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        paper, contrast = page.evaluate(CONTRAST)
        assert (paper < 0.1) == (scheme == "dark"), path
        assert contrast >= 4.5, path


def tab_to(page, words):
    for _ in range(25):
        page.keyboard.press("Tab")
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
        if words in page.evaluate("document.activeElement.textContent"):
            return
    pytest.fail(f"Tab never reached {words}")


def test_a_keyboard_gets_from_signing_in_to_a_report_and_out(page, stack, story):
    page.goto(story.pages[0])
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(stack.tokens["reader"])
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.url == stack.url + story.pages[0]

    tab_to(page, "Skip to the content")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('main') !== null")
    for words, heading in ((story.models[0].name, "May ship"), ("Sign out", "Sign in")):
        tab_to(page, words)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text(heading)


def test_a_verdict_arrives_without_a_reload_or_a_loss_of_focus(page, client):
    study, rows = Study(client).declare(), customers()
    study.judge(rows)
    page.goto(client.console_link())
    page.goto(f"/console/verdicts?protocol={study.protocol.protocol_id}")
    earlier = page.get_by_role("link", name=study.model.name)
    earlier.focus()

    study.evaluate(study.seal(rows, "noise"))
    expect(page.locator("tbody .badge")).to_have_text(["Fail, exploratory", "Pass"])
    expect(page.get_by_role("status")).to_have_text("1 new")
    expect(earlier).to_be_focused()
    study.evaluate(study.seal(rows, "current"))
    expect(page.get_by_role("status")).to_have_text("2 new")


def test_an_edited_row_is_flagged_and_one_that_drops_out_raises_a_banner(
    page, client, stack, story
):
    position = client.audit_events(type="verdict.issued", subject=story.first.report_id)[0].position
    edit = """UPDATE audit.ledger SET {0} = %s FROM audit.ledger AS old
              WHERE ledger.position = %s AND old.position = ledger.position RETURNING old.{0}"""
    page.goto(client.console_link())
    for column, forged in (("actor", "someone else"), ("type", "troth.label.declared.v1")):
        true = as_the_owner(stack, edit.format(column), forged, position)
        try:
            page.goto(f"/console/ledger/{position}")
            expect(page.locator("dd .badge")).to_have_text("Proof fails")
            page.goto(story.pages[0])
            expect(page.locator("tbody tr")).to_have_count(2 if column == "actor" else 1)
            expect(page.locator("tbody .badge.pass")).to_have_count(0)
            banner = page.get_by_role("alert").filter(has_text="any list may be wrong")
            expect(banner).to_contain_text(f"Row {position} differs from its entry in {column}")
        finally:
            as_the_owner(stack, edit.format(column), true, position)
    page.reload()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_pass_under_a_withdrawn_protocol_says_so_first_and_in_the_list(page, client, cli):
    study = Study(client).declare()
    study.judge(customers())
    client.withdraw(study.protocol, "The margin was too low.")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(client.console_link())
    page.goto(f"/console/verdicts?protocol={study.protocol.protocol_id}")
    expect(page.locator("tbody .badge.open")).to_have_text("Pass, protocol withdrawn")
    page.get_by_role("link", name=study.model.name).click()
    expect(page.locator("h1")).to_contain_text("Not cleared to ship")
    expect(page.get_by_text("The margin was too low.")).to_be_in_viewport(ratio=1)
    assert "withdrawn protocol" in cli("report", study.model.name, expect=4).out
