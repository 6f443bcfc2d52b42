import csv
import io
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.unit.reports.test_html import Page
from troth_reports import formatting
from troth_reports.formats import csv as csv_format
from troth_reports.formats import html, markdown, terminal
from troth_reports.plots.intervals import IntervalPlot, on_shared_axes
from troth_reports.table import Column, Table

NAMES = ["<b>x</b>", "a | b", "`` [x](y) `", "=1+1", "x\n::error::y", "\x1b[2J", "\u202eabc", "@x"]


def names(*values):
    return Table([Column("name"), Column("size", "number")], [(value, "1") for value in values])


def page(table):
    parts = {"title": "", "standing": "", "comparison": None, "definition": ""}
    return Page(str(html.section("local_run.html", tables=[table], **parts)))


@pytest.mark.parametrize("name", NAMES)
def test_a_users_text_stays_text_in_every_format(name):
    lines = terminal.draw(names(name)).split("\n")
    assert len(lines) == 2
    assert lines[1].isprintable()
    assert lines[0].index("size") == len(lines[1]) - 1

    def rendered(table):
        return Page(MarkdownIt().enable("table").render("\n".join(markdown.draw(table))))

    assert rendered(names(name)).shape == rendered(names("plain")).shape
    assert page(names(name)).shape == page(names("plain")).shape
    assert name.replace("\u202e", r"\u202e") in page(names(name)).text

    _, (cell, _) = csv.reader(io.StringIO(csv_format.draw(names(name)).decode("utf-8-sig")))
    assert cell == ("'" if name[0] in "=@" else "") + name


def test_a_column_appears_only_where_it_is_wanted():
    columns = [
        Column("long title", short="short"),
        Column("detail", only="page"),
        Column("mark", only="terminal"),
        Column("unused", optional=True),
        Column("unknown", "number"),
    ]
    table = Table(columns, [("a", "b", "c", None, None)])
    assert terminal.draw(table) == "short  mark  unknown\na      c     -"
    assert markdown.draw(table)[::2] == ["| long title | detail | unknown |", "| `a` | `b` | - |"]
    assert " ".join(page(table).text.split()).startswith("Long title Detail Unknown a b –")


@pytest.mark.parametrize(("low", "drawn"), [(1e-9, ".|="), (0, ".|="), (-1e-9, "=|=")])
def test_a_bound_is_drawn_on_its_own_side_of_the_margin(low, drawn):
    rows = [(plot,) for plot in on_shared_axes([IntervalPlot("auc", 1, (low, 2))])]
    text = terminal.draw(Table([Column("margin", "plot")], rows), ascii_only=True)
    assert text.split("\n")[1].startswith(drawn)


def test_plots_share_an_axis_only_within_a_unit():
    plots = [IntervalPlot("auc", 0.1, None), IntervalPlot("mae", -90, None, (5, None))]
    plots.append(IntervalPlot("auc", 0.2, (0.1, 0.3)))
    spans = [(plot.axis.low, plot.axis.high) for plot in on_shared_axes(plots)]
    assert spans == [(0, 0.3), (-90, 5), (0, 0.3)]


@pytest.mark.parametrize(
    ("value", "plain", "signed"),
    [(0.123456, "0.1235", "+0.123"), (-0.0, "0", "0"), (-12345.6, "-12,346", "-12,346")],
)
def test_numbers_have_one_format(value, plain, signed):
    assert (formatting.number(value), formatting.number(value, signed=True)) == (plain, signed)


def test_importing_every_report_loads_no_heavy_library():
    code = (
        "import importlib, pkgutil, sys, troth_reports\n"
        "for module in pkgutil.walk_packages(troth_reports.__path__, 'troth_reports.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*{'jinja2', 'numba', 'numpy', 'polars', 'scipy', 'typer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
