"""A metric's name as a field. The metrics themselves are in `troth_metrics`."""

from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

from troth_metrics.catalog import METRICS


def _in_catalog(name: str) -> str:
    if name not in METRICS:
        raise ValueError("t" + METRICS.why_unknown(name)[1:].removesuffix("."))
    return name


_LISTED = {"enum": list(METRICS)}
_OTHERS = [{"pattern": pattern} for pattern in METRICS.patterns()]
MetricName = Annotated[
    str,
    AfterValidator(_in_catalog),
    WithJsonSchema({"type": "string", **({"anyOf": [_LISTED, *_OTHERS]} if _OTHERS else _LISTED)}),
]
