"""A baseline, and its form as JSON: a header, then a line for each case so that diffs are small."""

import io
import json
import math
from dataclasses import dataclass
from typing import cast

import msgspec
import polars as pl

from troth.gate.results import CASE, VALUE, all_distinct, not_finite, spelled_in
from troth_contracts.gate import BASELINE_FORMAT, BASELINE_VERSION, BaselineHeader
from troth_ledger.canonical import fingerprint_bytes

HIGHEST = "highest:"
LOWEST = "lowest:"


@dataclass(frozen=True)
class Baseline:
    header: BaselineHeader
    cases: pl.DataFrame
    """`case`, and `value:`, `highest:` and `lowest:` for each metric. The last two are the values
    of the promoted runs with the extreme means. They are kept case by case, so that a new or a
    quarantined case cannot move the ratchet."""
    content: bytes

    @property
    def digest(self) -> str:
        return fingerprint_bytes(self.content)

    def metric(self, name: str) -> str | None:
        return spelled_in(self.header.metrics, name)


def mean(values: pl.Series) -> float:
    return cast(float, values.mean())


def encode(header: BaselineHeader, cases: pl.DataFrame) -> Baseline:
    same = [
        extreme + metric
        for metric in header.metrics
        for extreme in (HIGHEST, LOWEST)
        if cases[extreme + metric].equals(cases[VALUE + metric])
    ]
    rows = io.BytesIO()
    cases.drop(same).write_ndjson(rows)
    head = json.dumps(header.document(), indent=2, ensure_ascii=False).removesuffix("\n}").encode()
    body = rows.getvalue()[:-1].replace(b"\n", b",\n")
    return Baseline(header, cases, b'%b,\n  "cases": [\n%b\n  ]\n}\n' % (head, body))


def decode(content: bytes) -> Baseline:
    """Raises ValueError with the cause when this is not a baseline that this release can read."""
    # Git on Windows changes line ends, and that must not change the digest.
    content = content.replace(b"\r", b"")
    try:
        parts = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        rows = parts.pop("cases", b"[]")
        fields = {name: msgspec.json.decode(raw) for name, raw in parts.items()}
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"it is not a whole JSON object ({error})") from error
    if fields.get("format") != BASELINE_FORMAT:
        raise ValueError("it is another tool's file")
    if (version := fields.get("schema_version")) != BASELINE_VERSION:
        raise ValueError(
            f"its format is version {version!r} and this release reads {BASELINE_VERSION}; "
            "`pip install --upgrade troth` reads newer ones"
        )
    header = BaselineHeader.model_validate(fields)
    return Baseline(header, _cases(header, rows), content)


def _cases(header: BaselineHeader, rows: bytes | msgspec.Raw) -> pl.DataFrame:
    numbers = [kind + metric for metric in header.metrics for kind in (VALUE, HIGHEST, LOWEST)]
    schema = pl.Schema({CASE: pl.String(), **dict.fromkeys(numbers, pl.Float64())})
    try:
        # As JSON Lines the cases are read in parallel, and without a tree of the whole array.
        lines = msgspec.json.decode(bytes(rows).replace(b"\n", b""), type=list[msgspec.Raw])
        cases = pl.read_ndjson(msgspec.json.Encoder().encode_lines(lines), schema=schema)
    except (msgspec.DecodeError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"its cases cannot be read ({error})") from error
    cases = cases.with_columns(
        pl.col(extreme + metric).fill_null(pl.col(VALUE + metric))
        for metric in header.metrics
        for extreme in (HIGHEST, LOWEST)
    )
    if cases[CASE].has_nulls() or not all_distinct(cases[CASE]):
        raise ValueError("a case is unnamed or listed twice")
    if cases.select(pl.any_horizontal(map(not_finite, numbers)).any()).item():
        raise ValueError("it holds a value that is not finite")
    # A bad merge can drop or mix lines and still leave valid JSON.
    for metric, said in header.metrics.items():
        for kind, stated in ((VALUE, said.mean), (HIGHEST, said.highest), (LOWEST, said.lowest)):
            values = cases[kind + metric]
            if values.count() != said.cases or not math.isclose(
                mean(values), stated, abs_tol=1e-9 * mean(values.abs())
            ):
                raise ValueError(f"its cases do not add up to its figures for {metric!r}")
    return cases
