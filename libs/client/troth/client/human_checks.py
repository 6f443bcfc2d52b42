"""Human marks on a random subset, which correct a judge."""

import csv
import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Unpack

from troth.client.bound_columns import Bound
from troth.client.calls import Request, Steps, call
from troth.client.datasets import ReadArguments, format_of
from troth.client.evaluations import model_and_protocol
from troth.client.names import Ref
from troth.client.steps import post
from troth.client.uploads import TableLike, is_in_memory, upload
from troth_contracts.api import Page
from troth_contracts.datasets import ScoresRecord
from troth_contracts.errors import InvalidArgument
from troth_contracts.human_checks import HumanCheckRecord


class HumanCheckCalls:
    @call
    def draw_human_check(
        self, model: Ref, path: str | PathLike[str], protocol: Ref | None = None
    ) -> Steps[HumanCheckRecord]:
        """For a steward: draw the cases that people mark, and write them to a file to fill in.

        The protocol declares `human_check`, and the judge's scores are sealed. Asking again gives
        the same cases. The file at `path` is Parquet if its name says so, and otherwise CSV.

        >>> client.draw_human_check("prompt-b", "to-mark.csv")
        """
        if (path := Path(path)).is_file():
            raise InvalidArgument(
                "would_overwrite_marks", f"{path} exists, and may hold marks. Choose another name."
            )
        check = yield from _check(model, protocol)
        route = f"/v1/human-checks/{check.human_check_id}/rows"
        yield Request("GET", route, {"format": format_of(path)}, save_to=path)
        return check

    @call
    def add_marks(
        self,
        table: TableLike,
        model: Ref,
        protocol: Ref | None = None,
        *,
        human: Mapping[str, str] | None = None,
        entity: str | None = None,
        target: str | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[list[ScoresRecord]]:
        """For a steward: seal the human marks of the drawn cases. The first marks are final.

        `human` maps a scorer's name to the column of its marks, and `entity` and `target` name the
        key columns, where they differ from the drawn file's. Rows that were not drawn are left out.

        >>> client.add_marks("marked.csv", "prompt-b")
        """
        check = yield from _check(model, protocol)
        bound = None
        if is_in_memory(table):
            route = f"/v1/human-checks/{check.human_check_id}/rows"
            drawn = (yield Request("GET", route, {"format": "csv"})).content.decode("utf-8-sig")
            headers = next(csv.reader(io.StringIO(drawn)))
            bound = Bound([entity, target, *(human or {}).values()], headers)
        sealed = yield from post(
            Page[ScoresRecord],
            f"/v1/human-checks/{check.human_check_id}/marks",
            file_id=(yield from upload(table, bound)),
            columns=human and dict(human),
            entity=entity,
            target=target,
            **reading,
        )
        return sealed.items


def _check(model: Ref, protocol: Ref | None) -> Steps[HumanCheckRecord]:
    ids = yield from model_and_protocol(model, protocol)
    return (yield from post(HumanCheckRecord, "/v1/human-checks", **ids))
