import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import troth
from tests.unit.judging.building import churn
from tests.unit.reports import sample_reports
from troth_reports.backtest.html import backtest_html
from troth_reports.verdict.html import report_html

NAME = "\"'></title></pre><script>document.title='ran'</script><img src=x>{{7*7}}"
PAGES = {
    "evaluation": lambda name: report_html(sample_reports.evaluation(name)),
    "go_no_go": lambda name: report_html(sample_reports.go_no_go(name)),
    "backtest": lambda name: backtest_html(sample_reports.backtest(name)),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def shape(self):
        return sorted((tag, *attributes) for tag, attributes in self.elements)

    def of_class(self, name):
        return [attributes for _, attributes in self.elements if attributes.get("class") == name]


@pytest.mark.parametrize("kind", PAGES)
def test_a_name_stays_text_and_the_page_fetches_nothing(kind):
    html = PAGES[kind](NAME)
    page = Page(html)
    assert NAME in page.text
    assert page.shape == Page(PAGES[kind]("plain")).shape
    assert not {"script", "link", "src", "href"} & {word for one in page.shape for word in one}
    assert not re.search(r"url\(|@import|\bNone\b|\bnan\b", html)


def test_the_verdict_comes_first_and_the_plot_shows_what_decided_it():
    truth, good, weak = churn()
    html = troth.compare(truth, good, {"weak": weak, "reversed": good**2}, "auc").to_html()
    assert re.search("<h1>(.*)</h1>", html)[1] == "Do not ship: the model failed."
    page = Page(html)
    clears = [
        float(bar["x1"].rstrip("%")) > float(margin["x1"].rstrip("%"))
        for bar, margin in zip(page.of_class("interval"), page.of_class("margin"), strict=True)
    ]
    assert clears == [False, True]
    assert all(title in page.text for title in ("ROC", "Gains", "Calibration"))


def test_a_report_with_no_evidence_is_still_a_page():
    page = Page(troth.compare([0] * 5, [0.1] * 5, {"old": [None] * 5}).to_html())
    assert "missing_scores" in page.text
    assert not page.of_class("estimate")


def test_each_graded_scorer_of_a_backtest_has_a_band_and_each_reference_a_paired_one():
    assert len(Page(PAGES["backtest"]("churn")).of_class("band")) == 3 + 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_builds_no_element_from_a_name(tmp_path):
    html = PAGES["evaluation"](NAME)
    (tmp_path / "report.html").write_text(html, "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "report.html").as_uri()]
    built = Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert built.shape == Page(html).shape
    assert NAME in built.text


def test_the_calibration_of_a_rare_outcome_fills_its_chart():
    truth = [int(n % 50 == 0) for n in range(2000)]
    chances = [0.01 + 0.02 * (n % 10 == 0) + n / 1e6 for n in range(2000)]
    page = Page(troth.compare(truth, chances, {"old": chances[::-1]}, "auc").to_html())
    across = [float(dot["cx"]) for dot in page.of_class("estimate") if dot["r"] == "3"]
    assert max(across) - min(across) > 10
