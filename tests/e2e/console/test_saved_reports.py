"""Saved reports on a phone, on paper and in a spreadsheet."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest

import troth
from tests.unit.judging.building import churn
from tests.unit.reports import sample_reports
from troth_reports.backtest.html import backtest_html
from troth_reports.verdict import tables
from troth_reports.verdict.export import report_csv
from troth_reports.verdict.html import report_html

LONG = "\N{RIGHT-TO-LEFT OVERRIDE}" + "W" * 149
PHONE = {"width": 360, "height": 640}
OUT_OF_SIGHT = """() => [...document.querySelectorAll("tbody td, tbody td span")].filter((e) =>
  e.getBoundingClientRect().right > innerWidth ||
  (e.tagName === "SPAN" && e.getClientRects().length > 1)).length"""


def needs(program, package):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{package} is not installed")


@cache
def two_failures_of_21():
    truth, good, weak = churn(6000)
    region = np.array([f"北{n:02}" for n in range(20)] * 300)
    model = np.where(np.isin(region, ["北15", "北18"]), 1 - good, good)
    criteria = [{"metric": "auc"}, {"metric": "auc", "each": "región", "margin": -0.05}]
    terms = {"name": "Überprüfung", "provenance": "fixture", "labels": ["y"], "criteria": criteria}
    options = {"protocol": terms, "slices": {"región": region}}
    return troth.compare(truth, model, {LONG: weak}, **options).report


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport=PHONE) as context:
        yield context.new_page()


def test_a_phones_first_screen_has_the_decision_and_failures_come_first(tab):
    tab.set_content(report_html(two_failures_of_21()))
    assert tab.inner_text("h1").startswith("Do not ship")
    reason = tab.locator(".reason")
    assert "región = 北1" in reason.inner_text()
    assert sum(reason.bounding_box()[side] for side in ("y", "height")) < PHONE["height"]
    results = tab.locator("table").first.locator("td.result").all_inner_texts()
    assert results == ["fail"] * 2 + ["pass"] * 19
    assert LONG[0] not in tab.inner_text("body")


def test_no_figure_is_cut_or_out_of_sight_beside_a_long_name(tab):
    pages = [
        report_html(sample_reports.evaluation(LONG)),
        backtest_html(sample_reports.backtest(LONG)),
    ]
    for page in pages:
        tab.set_content(page)
        for width in (320, 800, 1024):
            tab.set_viewport_size({"width": width, "height": 640})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(OUT_OF_SIGHT) == 0


def test_a_close_pass_is_drawn_clear_of_its_margin_beside_a_weak_reference(tab):
    truth, good, weak = churn()
    references = {"close": 0.6 * good + 0.4 * weak, "weak": weak}
    low = troth.compare(truth, good, references).criteria[0].ci[0]
    tab.set_content(troth.compare(truth, good, references, margins=low - 1e-6).to_html())
    margin, interval = (tab.locator(it).first.bounding_box() for it in (".margin", ".interval"))
    assert interval["x"] - margin["x"] >= 4


@needs("pdftotext", "poppler-utils")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_every_column_is_on_paper(tab, tmp_path, paper):
    report = two_failures_of_21()
    tab.set_content(report_html(report))
    margin = dict.fromkeys(("top", "right", "bottom", "left"), "1cm")
    tab.pdf(path=tmp_path / "report.pdf", format=paper, margin=margin, page_ranges="1")
    read = ["pdftotext", "-raw", tmp_path / "report.pdf", "-"]
    printed = (
        subprocess.run(read, capture_output=True, text=True, check=True).stdout.lower().split()
    )
    shown = tables.criteria(report).shown_in("page")
    for column, cell in zip(shown.columns, shown.rows[0], strict=True):
        figures = str(cell).split() if column.kind in ("number", "result") else []
        assert {*column.title.split(), *figures} <= {*printed}, column.title


@needs("soffice", "LibreOffice")
def test_libreoffice_keeps_the_csvs_letters(tmp_path):
    (tmp_path / "report.csv").write_bytes(report_csv(two_failures_of_21()))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    # With no dialog, version 7.4 takes any CSV for Western text. 76 is its code for UTF-8.
    command = ["soffice", profile, "--headless", "--infilter=CSV:44,34,76"]
    command += ["--convert-to", "fods", "report.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    sheet = (tmp_path / "report.fods").read_text("utf-8")
    for cell in ("completed_at", "Überprüfung", "región = 北15"):
        assert f"<text:p>{cell}</text:p>" in sheet
