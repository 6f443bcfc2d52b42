"""The options that bind one file's columns, which `compare` and `plan` share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli.options import pairs
from troth.cli.output import progress

if TYPE_CHECKING:
    from troth.local.compare.table import CompareSettings
    from troth_contracts.report import Report
    from troth_tables.read.table import Table


def option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


Truth = Annotated[
    str | None, option("The outcomes. Omit to compare the scorers' own values.", "COL")
]
Truths = Annotated[
    list[str] | None,
    option("The outcomes. Omit to compare the scorers' own values.", "[LABEL=]COL"),
]
Against = Annotated[list[str] | None, option("A reference's scores. Repeatable.", "[NAME=]COL")]
Protocol = Annotated[
    Path | None, option("A protocol's file, whose terms take the place of the options.", "FILE")
]
Positive = Annotated[list[str] | None, option("The class that a high score stands for.", "CLASS")]
Negative = Annotated[
    list[str] | None, option("Each negative class, if there are several.", "CLASS")
]
Entity = Annotated[str | None, option("Rows with one key are resampled together.", "COL")]
Weight = Annotated[str | None, option("How much each row counts, in every metric.", "COL")]
Weighting = Annotated[str | None, option("entity: each counts alike, whatever its rows.")]
Metrics = Annotated[
    list[str] | None, option("Repeatable. Default: auc, macro_f1, r2, mean or ndcg@10.", "NAME")
]
Task = Annotated[str | None, option("binary, multiclass, regression, measure or ranking.")]
Objective = Annotated[str | None, option("With no --truth: maximize or minimize.")]
Range = Annotated[
    tuple[float, float] | None,
    option("The least and the most that a value or an outcome can be.", "LOW HIGH"),
]
Method = Annotated[str, typer.Option(help="bootstrap, delong, mcnemar or paired_t.")]
Threshold = Annotated[
    list[str] | None,
    option("A score at or above it is a yes. Default: 0.5. Repeat for each scorer.", "[COL=]X"),
]
Payoffs = Annotated[
    list[str] | None, option("For profit, what a target earns: tp=90,fp=-10,fn=0,tn=0.", "CELL=X")
]
ListSize = Annotated[int | None, option("k for precision@list and recall@list.")]
AlertBudget = Annotated[int | None, option("k for alert_precision@budget.")]
Decimal = Annotated[str | None, option("The file's decimal mark, if it is unclear.")]
Delimiter = Annotated[str | None, option("The file's separator, if it is unclear.")]
Encoding = Annotated[str | None, option("The file's text encoding, if it is unclear.")]
Sheet = Annotated[str | None, option("The sheet of a workbook.")]
Holds = Annotated[
    list[str] | None,
    option("scores or classes, for a column that could be either. Repeatable.", "[COL=]KIND"),
]
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="A table or a harness's output: files, folders or globs."
    ),
]
FilesOrUrls = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="A table or a harness's output: files, folders, globs, or s3://, gs:// or az:// URLs.",
    ),
]
By = Annotated[
    str | None, option("A long table's column of models, or `file`. Default: model.", "COL")
]
Case = Annotated[str | None, option("A long table's column of cases. Default: case.", "COL")]
Value = Annotated[str | None, option("A long table's column of values. Default: score.", "COL")]
Where = Annotated[list[str] | None, option("Keep these rows of a long table.", "COL=VALUE")]


def held(given: list[str] | None) -> Any:
    """`--holds` as the contracts take it: one kind for all, or a kind by column."""
    if not given or (len(given) == 1 and "=" not in given[0]):
        return given[0] if given else None
    return pairs(given, "--holds")


def long_layout(options: dict[str, Any]) -> dict[str, Any]:
    """The options that make a table a long one. Empty if none is given."""
    given = {name: options.get(name) for name in ("by", "case", "value")}
    given["where"] = pairs(options.get("where"), "--where")
    return {name: it for name, it in given.items() if it}


def _cuts_and_payoffs(options: dict[str, Any]) -> dict[str, Any]:
    """`--threshold` and `--payoffs`, as the settings of a comparison."""
    given = options.get("threshold") or ()
    for_all = [at for at in given if "=" not in at]
    cells = [cell.strip() for some in options.get("payoffs") or () for cell in some.split(",")]
    return {
        "threshold": for_all[-1] if for_all else None,
        "thresholds": pairs([at for at in given if "=" in at], "--threshold") or None,
        "payoffs": pairs(cells, "--payoffs") or None,
    }


def _among(options: dict[str, Any], fields: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in fields if options.get(name) not in (None, ())}


def settings_of(options: dict[str, Any]) -> "CompareSettings":
    from troth.local.compare.table import CompareSettings
    from troth_contracts.config_files import as_model

    given = _among(options | _cuts_and_payoffs(options), CompareSettings.model_fields)
    metrics = [name.strip() for some in options["metric"] or () for name in some.split(",")]
    return as_model(given | {"metrics": metrics or None}, CompareSettings)


def table_of(file: Path | list[Path], options: dict[str, Any]) -> "Table":
    from troth_contracts.columns import ReadOptions
    from troth_contracts.config_files import as_model
    from troth_tables.read.reader import read_table

    return read_table(
        file, options=as_model(_among(options, ReadOptions.model_fields), ReadOptions)
    )


def compare_file(file: Path | list[Path], options: dict[str, Any]) -> "Report":
    """`options` are a command's own, by name. Those not about a comparison are ignored."""
    if not options["against"] and not options.get("protocol"):
        raise typer.BadParameter("name a reference, or give --protocol", param_hint="--against")
    single = () if options.get("protocol") else ("truth", "model")
    chosen = {name: _only(options[name], name) for name in single}
    with progress("Comparing"):
        from troth.local.compare.long import LongColumns, compare_long
        from troth.local.compare.table import Columns, compare_table
        from troth_contracts.config_files import as_model

        settings = settings_of(options)
        table = table_of(file, options)
        layout = as_model(given, LongColumns) if (given := long_layout(options)) else None
        bound = _among(options, set(Columns.model_fields) - {"truth", "model"}) | {
            "slices": {name: name for name in options.get("slices") or ()},
            "holds": held(options.get("holds")),
            "human": _human(options.get("human") or ()),
        }
        if options.get("protocol"):
            from troth.local.compare.protocol import compare_protocol

            named = pairs(options.get("slices"), "--slice", bare=True)
            return compare_protocol(
                table,
                options["protocol"],
                truth=options["truth"],
                model=options["model"],
                references=options["against"],
                columns=bound | {"slices": {name: it or name for name, it in named.items()}},
                settings=settings,
                layout=layout,
            )
        bound |= chosen
        bound["references"] = {name: name for name in options["against"]}
        columns = as_model(bound, Columns)
        if layout:
            return compare_long(table, layout, columns, settings)
        return compare_table(table, columns, settings, columns.model)


def _human(given: Sequence[str]) -> dict[str, str]:
    """A long table has one column for every scorer's marks."""
    return {"": given[0]} if len(given) == 1 and "=" not in given[0] else pairs(given, "--human")


def _only(given: list[str] | None, name: str) -> str | None:
    if given and len(set(given)) > 1:
        raise typer.BadParameter(
            f"it is given {len(given)} times, and takes one value unless there is a --protocol",
            param_hint=f"'--{name}'",
        )
    return given[0] if given else None
