"""Writes the simulation's results as a page of the docs."""

from itertools import groupby

from tests.calibration.pages import write_page
from tests.calibration.simulate import AIM, MOST_FALSE_PASSES, MOST_POWER_LOST, best_classical

READ = "All figures are percentages. [Calibration](../calibration.md) says how to read them."
HEADER = (
    "| Scenario | Metric | Trials | Evaluated | Unbounded | False passes | Power | 0.1.0 "
    "| Best valid classical test | Bars: false passes | Bars: power |\n" + "| --- " * 11 + "|"
)
MARGINS = ("zero", "positive", "negative")


def write_table(path, results, targets):
    rows = [
        (scenario, list(cells))
        for scenario, all_cells in results
        for _, cells in groupby(all_cells, lambda cell: cell.metric)
    ]
    lines = [READ, "", *_summary(rows), *_targets(targets), *_too_often(rows), *_behind(rows)]
    for section in dict.fromkeys(scenario.section for scenario, _ in rows):
        lines += ["", f"## {section}", "", HEADER]
        here = (row for row in rows if row[0].section == section)
        for name, group in groupby(here, lambda row: row[0].name):
            lines += [_row("" if at else name, cells) for at, (_, cells) in enumerate(group)]
    write_page(path, "Calibration of intervals", lines)


def _paired(cells):
    return [cell for cell in cells if cell.question in MARGINS]


def _lost(cells):
    """The most points that a margin's cell is behind the best valid classical test, if any is."""
    if not (paired := _paired(cells)) or not (best := best_classical(paired)):
        return None
    return max(cell.power[best] - cell.power["troth"] for cell in paired)


def _summary(rows):
    cells = [cell for _, group in rows for cell in group]
    rates = [cell.claimed_false_passes for cell in cells]
    plain = [cell.false_passes.get("percentile", 0) for cell in cells if cell.unbounded < 0.5]
    lost = [points for _, group in rows if (points := _lost(group)) is not None]
    return [
        "## Summary",
        "",
        f"- Of {len(cells):,} cells, {len(plain):,} are bounded. Where `error_control` is "
        f"`interval`, the most false passes in any is {100 * max(rates):.2f}, and "
        f"the aim of {100 * AIM:.1f} is missed in {sum(rate > AIM for rate in rates)}.",
        f"- The percentile bootstrap is above {100 * MOST_FALSE_PASSES:.1f} in "
        f"{sum(rate > MOST_FALSE_PASSES for rate in plain)} of the bounded cells, and reaches "
        f"{100 * max(plain):.0f}.",
        f"- Of {len(lost)} rows that have a valid classical test, "
        f"{sum(points > MOST_POWER_LOST for points in lost)} are more than "
        f"{100 * MOST_POWER_LOST:.0f} points behind it at some margin.",
    ]


def _targets(targets):
    lines = ["", "## Power targets", "", "| Target | At least | Now | 0.1.0 |", "| --- " * 4 + "|"]
    return lines + [
        f"| {name} | {100 * least:.0f} | {100 * found:.1f} | {100 * before:.1f} |"
        for name, least, found, before in targets
    ]


def _listed(title, column, rows, figure, digits):
    lines = ["", f"## {title}", "", f"| Scenario | {column} |", "| --- | --- |"]
    for name, group in groupby(rows, lambda row: f"{row[0].section}: {row[0].name}"):
        each = (f"`{cells[0].metric}` {100 * figure(cells):.{digits}f}" for _, cells in group)
        lines.append(f"| {name} | {', '.join(each)} |")
    return lines


def _too_often(rows):
    def worst(cells):
        return max(cell.false_passes["troth"] for cell in cells)

    over = [row for row in rows if worst(row[1]) > MOST_FALSE_PASSES]
    return _listed("Unbounded, and passing too often", "Most false passes", over, worst, 1)


def _behind(rows):
    behind = [row for row in rows if (_lost(row[1]) or 0) > MOST_POWER_LOST]
    return _listed("Behind a classical test", "Most points of power lost", behind, _lost, 0)


def _row(name, cells):
    def shares(chosen, field, method, digits=0):
        found = [getattr(cell, field).get(method) for cell in chosen]
        return "" if None in found else " / ".join(f"{100 * it:.{digits}f}" for it in found)

    paired = _paired(cells)
    bars = [cell for cell in cells if cell not in paired]
    best = paired and best_classical(paired)
    columns = (
        name,
        f"`{cells[0].metric}`",
        f"{cells[0].trials:,}",
        f"{100 * min(cell.evaluated for cell in cells):.0f}",
        f"{100 * max(cell.unbounded for cell in cells):.0f}",
        shares(paired, "false_passes", "troth", 1),
        shares(paired, "power", "troth"),
        shares(paired, "power", "0.1.0"),
        f"{best} {shares(paired, 'power', best)}" if best else "",
        shares(bars, "false_passes", "troth", 1),
        shares(bars, "power", "troth"),
    )
    return f"| {' | '.join(columns)} |"
