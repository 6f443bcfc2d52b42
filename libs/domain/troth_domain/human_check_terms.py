"""What a protocol with `human_check` may ask: the mean of one measure, for independent units."""

from collections.abc import Iterator

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import Labels, metrics_of


def check_human_check(terms: ProtocolTerms, labels: Labels) -> None:
    if terms.human_check is None:
        return
    if misfit := next(_misfits(terms, labels), None):
        raise InvalidArgument(
            "human_check_does_not_fit",
            f"Human marks correct the mean of one measure that a judge scored, and {misfit}.",
        )
    if terms.human_check.units < terms.min_units:
        raise InvalidArgument(
            "too_few_human_marks",
            f"An interval takes {terms.min_units} units with human marks, and there are "
            f"{terms.human_check.units}. Have more marked.",
        )


def _misfits(terms: ProtocolTerms, labels: Labels) -> Iterator[str]:
    method, label = terms.method, labels[terms.labels[0]]
    if len(terms.labels) > 1:
        yield "there are several labels. Give each a protocol of its own"
    if label.task != "measure":
        yield f"{label.name!r} is a {label.task} label, which has true outcomes"
    for metric in set(metrics_of(terms, terms.labels[0], label)) - {"mean"}:
        yield f"cannot correct {metric}. Ask for mean"
    others = {
        f"the {method.kind} method": method.kind != "bootstrap",
        "a percentile interval": method.interval != "guarded",
        "blocks of time": method.block_length,
        "unanswered cases": method.unanswered,
        "arms": terms.arms,
        "a study": terms.sequential or terms.order == "before_outcomes",
    }
    yield from (f"do not go with {name}. Remove one" for name, given in others.items() if given)
