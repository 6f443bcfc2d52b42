"""How large a table may be. Each limit is checked before the memory that it guards is taken.

Past one of them, the refusal is `too_large`, with this reason:

- `TROTH_MAX_FILE_BYTES`, by default 5,000,000,000, after decompression too: `file_too_large`.
- `TROTH_MAX_INFLATION`, by default 200 times the compressed size past the first 200 MB:
  `file_inflates_too_far`. Parquet may reach 25 times that, and 5 times in one bound column's text.
- `TROTH_MAX_ROWS`, by default 100,000,000: `too_many_rows`.
- `TROTH_MAX_COLUMNS`, by default 10,000: `too_many_columns`.
- `TROTH_MAX_CELLS`, by default 2,000,000,000: `too_many_cells`.
- `TROTH_MAX_PARTS`, by default 20,000 files: `too_many_parts`.
- `TROTH_MAX_JSON_DEPTH`, by default 64: `json_too_deep`.

A small file that spans a huge, nearly empty rectangle is `table_too_sparse`. A server also refuses
a file whose reading takes more than 550 MB plus 10 times what it may inflate to.
"""

import os
from dataclasses import dataclass, fields
from typing import Self

from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.parts import too_many_parts

_CELLS_OF_A_SMALL_TABLE = 20_000_000
_BYTES_OF_A_SMALL_TABLE = 200_000_000


@dataclass(frozen=True)
class Limits:
    """Each field is set by TROTH_MAX_ and its name in capitals."""

    file_bytes: int = 5_000_000_000
    rows: int = 100_000_000
    columns: int = 10_000
    cells: int = 2_000_000_000
    json_depth: int = 64
    parts: int = 20_000
    inflation: int = 200

    @classmethod
    def from_environment(cls) -> Self:
        given = {}
        for field in fields(cls):
            variable = f"TROTH_MAX_{field.name.upper()}"
            if value := os.environ.get(variable, "").strip():
                if not value.isdecimal() or int(value) < 1:
                    raise InvalidArgument(
                        "invalid_limit", f"{variable} is {value!r}. Set it to a positive integer."
                    )
                given[field.name] = int(value)
        return cls(**given)

    def check_bytes(self, name: str, size: int) -> None:
        if size > self.file_bytes:
            raise TooLarge(
                "file_too_large",
                f"{name} holds more than {self.file_bytes:,} bytes (uncompressed). "
                "Leave out unused columns, or raise TROTH_MAX_FILE_BYTES.",
            )

    def check_inflation(self, name: str, packed: int, inflated: int) -> None:
        """`inflated` bytes come of `packed` ones. A small table may be packed however well."""
        if inflated > _BYTES_OF_A_SMALL_TABLE + self.inflation * packed:
            raise TooLarge(
                "file_inflates_too_far",
                f"{name} unpacks to more than {self.inflation:,} times its size. Check it for huge "
                "values. If it is right, save it as uncompressed CSV, or raise "
                "TROTH_MAX_INFLATION.",
            )

    def check_parts(self, name: str, parts: int) -> None:
        if parts > self.parts:
            raise too_many_parts(name, self.parts)

    def check_shape(self, name: str, rows: int, columns: int) -> None:
        if rows > self.rows:
            raise TooLarge(
                "too_many_rows",
                f"{name} has more than {self.rows:,} rows. Use fewer, or raise TROTH_MAX_ROWS.",
            )
        if columns > self.columns:
            raise TooLarge(
                "too_many_columns",
                f"{name} has more than {self.columns:,} columns. "
                "Leave out unused ones, or raise TROTH_MAX_COLUMNS.",
            )
        if rows * columns > self.cells:
            raise TooLarge(
                "too_many_cells",
                f"{name} has more than {self.cells:,} cells. "
                "Leave out unused columns, or raise TROTH_MAX_CELLS.",
            )


def refuse_sparse(name: str, rows: int, columns: int, size: int) -> None:
    """Absent cells take memory but no bytes, so memory would outgrow the file without this."""
    if rows * columns > _CELLS_OF_A_SMALL_TABLE + 4 * size:
        raise TooLarge(
            "table_too_sparse",
            f"{name} spans {rows:,} rows and {columns:,} columns, nearly all empty. "
            "Remove the stray cells or fields outside the table.",
        )
