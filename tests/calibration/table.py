"""Writes the simulation's results below the marker in the docs."""

from itertools import groupby

from tests.calibration.simulate import MOST_FALSE_PASSES, MOST_POWER_LOST

MARKER = "<!-- Everything below is written by `make calibrate ARGS=--write`. -->"
HEADER = (
    "| Scenario | Metric | Evaluated | False passes | Plain | Power | Plain |\n"
    "| --- | --- | --- | --- | --- | --- | --- |"
)


def write_table(path, results, trials):
    lines = [MARKER, "", *_summary(results, trials)]
    for section, scenarios in groupby(results, lambda result: result[0].section):
        lines += ["", f"## {section}", "", HEADER]
        for scenario, cells in scenarios:
            for index, (_, group) in enumerate(groupby(cells, lambda cell: cell.metric)):
                lines.append(_row("" if index else scenario.name, list(group)))
    path.write_text(path.read_text().split(MARKER)[0] + "\n".join(lines) + "\n")


def _summary(results, trials):
    promised = [(s, cell) for s, cells in results if s.promised for cell in cells]
    aimed = [
        (scenario, cell)
        for scenario, cell in promised
        if scenario.is_large(cell.metric) and cell.plain_false_passes <= MOST_FALSE_PASSES
    ]
    lost = [_lost(cell) for _, cell in aimed]
    invalid = sum(cell.plain_false_passes > MOST_FALSE_PASSES for _, cell in promised)
    missed = [(scenario, cell) for scenario, cell in aimed if _lost(cell) > MOST_POWER_LOST]
    faults = [
        f"| {scenario.name} | {_worst([cell for _, cell in group])} |"
        for scenario, group in groupby(missed, lambda pair: pair[0])
    ]
    heading = [
        f"- {len(missed)} cells miss the aim for power:",
        "",
        "| Scenario | Points lost |",
        "| --- | --- |",
    ]
    return [
        "## Summary",
        "",
        f"- {len(promised)} cells carry the bound, with {trials:,} trials or more. The most "
        f"false passes in any is {max(cell.false_passes for _, cell in promised):.2%}.",
        f"- The plain bootstrap breaks the bound in {invalid} of them, by passing up to "
        f"{max(cell.plain_false_passes for _, cell in promised):.1%} of the time.",
        f"- In the {len(lost)} cells from 500 units up where it is valid, the guards cost "
        f"{100 * sum(lost) / len(lost):.1f} points of power on average, and {100 * max(lost):.1f} "
        "at most.",
        *(heading + faults if faults else ()),
    ]


def _lost(cell):
    return cell.plain_power - cell.power


def _worst(cells):
    return ", ".join(
        f"`{metric}` up to {100 * max(map(_lost, group)):.0f}"
        for metric, group in groupby(cells, lambda cell: cell.metric)
    )


def _row(name, cells):
    def shares(field, digits):
        return " / ".join(f"{100 * getattr(cell, field):.{digits}f}" for cell in cells)

    return (
        f"| {name} | `{cells[0].metric}` | {100 * min(cell.evaluated for cell in cells):.0f} "
        f"| {shares('false_passes', 1)} | {shares('plain_false_passes', 1)} "
        f"| {shares('power', 0)} | {shares('plain_power', 0)} |"
    )
