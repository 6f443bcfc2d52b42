"""Tables for users to take away. The reader reads each back with the same keys.

In CSV, text that begins with `=`, `+`, `-` or `@` gets a leading apostrophe, so that a
spreadsheet shows it and does not run it. The reader takes that apostrophe off again in every
format.
"""

import io
from collections.abc import Mapping
from typing import Literal

import polars as pl

from troth_contracts.labels import Label
from troth_tables.bind.texts import FORMULA_START
from troth_tables.roles import Role
from troth_tables.storage import to_parquet


def export(frame: pl.DataFrame, form: Literal["csv", "parquet"]) -> bytes:
    if form == "parquet":
        return to_parquet(frame)
    safe = pl.DataFrame([_inert(it) if it.dtype == pl.String else it for it in frame])
    safe.columns = _inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
    text = io.BytesIO()
    # Quoting all text keeps a spreadsheet that splits at ; from starting a cell inside a value.
    safe.write_csv(text, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ", quote_style=_quoting(safe))
    return text.getvalue()


def _quoting(frame: pl.DataFrame) -> Literal["necessary", "non_numeric"]:
    splittable = (it.str.contains("[;\t]").any() for it in frame if it.dtype == pl.String)
    return "non_numeric" if any(splittable) else "necessary"


def _inert(cells: pl.Series) -> pl.Series:
    """An apostrophe makes a spreadsheet show a formula as text. A plain number needs none."""
    is_formula = cells.str.contains(rf"^\s*{FORMULA_START}") & ~cells.str.contains(r"^-[0-9.]+$")
    if not is_formula.any():
        return cells
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells).alias(cells.name)


def with_class_names(frame: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    """Outcomes as their label's classes, in place of the indices that are stored."""
    return frame.with_columns(
        pl.Series(name, label.classes).gather(frame[name].cast(pl.UInt32))
        for label_id, label in labels.items()
        if label.classes and (name := Role.LABEL.column(label_id)) in frame
    )
