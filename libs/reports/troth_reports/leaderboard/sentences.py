"""What a leaderboard says in words. `quote` makes users' text inert in the format at hand."""

from collections.abc import Callable, Iterator

from troth_contracts.leaderboard import Leaderboard
from troth_metrics.catalog import METRICS
from troth_reports.formatting import level, number

Quote = Callable[[str], str]


def title(board: Leaderboard) -> str:
    better = "higher" if board.objective == "maximize" else "lower"
    better = "nearer zero" if METRICS[board.metric].is_signed else better
    return (
        f"{len(board.rows):,} models by {board.metric} on {board.support.targets:,} cases "
        f"({better} is better)"
    )


def headline(board: Leaderboard, quote: Quote = str) -> str:
    top, *rivals = (row for row in board.rows if row.could_be_best)
    name, value = quote(top.name), number(top.value)
    if not rivals:
        return f"{name} is the best, at {value}: no other model could be."
    if len(rivals) + 1 == len(board.rows):
        return f"{name} leads at {value}, but no model is shown to be better than any other."
    others = "1 other" if len(rivals) == 1 else f"{len(rivals):,} others"
    return f"{name} leads at {value}, and {others} cannot be told from the best."


def left_out(board: Leaderboard, quote: Quote = str) -> Iterator[str]:
    """Who and what is not on the board."""
    for one in board.unranked:
        if one.reason == "metric_undefined":
            yield f"{quote(one.name)} is not ranked: its {board.metric} is undefined."
            continue
        examples = f", such as {', '.join(map(quote, one.examples))}" if one.examples else ""
        yield (
            f"{quote(one.name)} is not ranked: it lacks {one.missing:,} of the "
            f"{board.support.targets:,} cases{examples}."
        )
    if any(one.missing for one in board.unranked):
        yield "With --shared-cases, every model is ranked on the cases that all of them have."
    if board.unshared_cases:
        yield f"Cases that some model lacks, and are left out for all: {board.unshared_cases:,}."
    if board.support.unlabelled:
        yield f"Cases that have no outcome, and are left out: {board.support.unlabelled:,}."
    yield from map(quote, board.notes)


def caveats(board: Leaderboard, quote: Quote = str) -> Iterator[str]:
    yield (
        f"With {level(board.level)} confidence, every model's true rank is among its possible "
        "ranks. The intervals of the values hold for all models at once too. Ranks come from "
        "comparing each pair case by case, so two whose intervals overlap may still be told apart."
    )
    unit = f"each value of {quote(board.entity_column)}" if board.entity_column else "each row"
    yield f"The unit is {unit}: {board.support.units:,} units, taken as independent."
    if effective := board.support.effective_units:
        weights = f"by {quote(board.weight_column)}" if board.weight_column else "by entity"
        yield f"Weighted {weights}, they are worth {effective:,.0f} equal units."
    if board.unbounded:
        what = {"loss": "value", "weight": "weight", "entity_size": "size"}[board.unbounded]
        yield (
            f"A unit's {what} has no known limit, so a few units that these cases lack could "
            "change the order."
        )
    yield "This is exploratory, and the leader's value is flattered by its having been picked."
