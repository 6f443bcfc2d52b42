"""How a delimited file separates its fields, and the ways in which it may quote them.

Fields are split at commas, semicolons, tabs or bars, as CleverCSV finds them, or else at spaces.

Quoting is settled on the whole file. A quote inside a value is doubled or follows a backslash, and
a file with tabs, bars or spaces may have no quoting at all. Anything else is `broken_quotes`, as
are two stray quotes that would make one value of the rows between them.
"""

import csv
import io
import re
import threading
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Literal

from troth_contracts.errors import InvalidArgument

DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 14, 25
_SNIFFING = threading.Lock()  # The sniffer sets and restores a limit of its whole module.


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: Literal["doubled", "escaped", "literal"] = "doubled"
    """A quote inside a value is doubled or has a backslash, or else nothing is quoted."""
    padded: bool = True
    """Spaces before a field are not part of it, so a run of spaces is one delimiter."""

    def reader(self, text: bytes, *, strict: bool = False) -> Any:
        csv.field_size_limit(2**31 - 1)
        if self.quotes == "escaped":
            # Spark and R leave other backslashes, as in \N or a path, and `csv` would drop them.
            text = re.sub(rb'(\\["\\])|(\\)', rb"\1\2\2", text)
        if self.delimiter == " " and self.padded:
            text = re.sub(rb"(?<! ) ++(?=\n|\Z)", b"", text)
        return csv.reader(
            io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="ignore", newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quotes == "literal" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quotes == "escaped" else None,
            skipinitialspace=self.padded,
            strict=strict,
        )


def dialects(text: bytes, delimiter: str | None) -> list[Dialect]:
    """What the file may be, likeliest first. Only reading all of it can show how it quotes."""
    if delimiter not in (None, " ", *DELIMITERS):
        raise InvalidArgument(
            "invalid_option", "`delimiter` is a comma, semicolon, tab, bar or space."
        )
    delimiter = delimiter or _sniff(_whole_records(text))
    quotings: list[Any] = ["doubled"]
    if b'"' in text:
        quotings += ["escaped"] * (b'\\"' in text)
        # Dumps with these delimiters often go without quoting. With commas, that is damage.
        quotings += ["literal"] * (delimiter in "\t| ")
    # Two spaces are an empty cell, unless the header shows that the columns are aligned.
    paddings = (False, True) if delimiter == " " and not re.match(rb".*  ", text) else (True,)
    return [Dialect(delimiter, quotes, padded) for quotes in quotings for padded in paddings]


def _sniff(sample: str) -> str:
    present = [it for it in DELIMITERS if it in sample]
    if len(present) == 1 and not re.search(r"""["'~\\]""", sample):
        counts = {line.count(present[0]) for line in sample.rstrip("\n").split("\n")}
        if len(counts) == 1:
            return present[0]
    from clevercsv import Sniffer  # Only now, as it takes as long to import as Polars.

    with _SNIFFING:
        found = Sniffer().sniff(sample, DELIMITERS)
    delimiter = str(found.delimiter) if found else ""
    if delimiter and delimiter in sample.partition("\n")[0]:
        return delimiter
    return " " if _is_split_by_spaces(sample) else delimiter or ","


def _is_split_by_spaces(sample: str) -> bool:
    """Spaces are a last resort, since one column of names has them too."""
    for padded in (True, False):
        records = Dialect(" ", "escaped", padded).reader(sample.encode())
        header, *rows = [*filter(None, islice(records, _SAMPLE_LINES))] or [[]]
        fit = {len(row) - len(header) for row in rows} in ({0}, {1})
        if len(header) > 1 and fit and (len(header) > 2 or re.search(r'\d|"', sample)):
            return True
    return False


def _whole_records(text: bytes) -> str:
    """The first lines. A record that is cut short would mislead the sniffer."""
    lines = text[:_SAMPLE_BYTES].lstrip(b"\n").splitlines(keepends=True)
    lines = lines[: min(_SAMPLE_LINES, len(lines) - (len(text) > _SAMPLE_BYTES)) or 1]
    quotes = accumulate(line.count(b'"') for line in lines)
    whole = max((at for at, count in enumerate(quotes, 1) if count % 2 == 0), default=1)
    return b"".join(lines[:whole]).decode(errors="ignore").replace("\0", "")
