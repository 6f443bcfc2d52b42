"""How often an honest holdout is wrongly called seen, and how often a disguised copy is caught."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from tests.calibration.pages import write_page
from troth_tables.bind.datasets import sort_dataset
from troth_tables.overlap import derived, matching
from troth_tables.overlap.hashes import Hasher
from troth_tables.overlap.sketch import KeyedTable, Kind, sketch
from troth_tables.roles import Role

KEY = b"a key for the tests alone"
MOST_WRONGLY_SEEN = 0.001
MARCH = datetime(2026, 3, 1, tzinfo=UTC)
AUCS = (0.7, 0.9, 0.99, 0.998)
SIZES = ((200, 200), (2000, 2000), (300, 5000), (5000, 300))

STYLES = {
    "raw": expit,
    "4 decimals": lambda x: expit(x).round(4),
    "3 decimals": lambda x: expit(x).round(3),
    "2 decimals": lambda x: expit(x).round(2),
    "scorecard of 300 values": lambda x: (500 + 40 * x).round(),
    "scorecard of 15 values": lambda x: (2 * x).round(),
    "percentiles": lambda x: (x.argsort().argsort() + 1) / len(x),
}


def keyed_tables(rows):
    """Every sketch of a dataset. Its `score:` columns are one sealed score set."""
    rows = sort_dataset(rows)
    scored, labels = Role.SCORE.keys(rows.columns), sorted(Role.LABEL.keys(rows.columns))
    dataset = rows.drop(Role.SCORE.columns(rows.columns))
    tables = [KeyedTable(Kind.IDS, sketch(dataset, KEY), labels)] if labels else []
    tables += derived.by_features(dataset, Hasher(KEY))
    if scored:
        scores = rows.select(pl.col("^entity|target|score:.*$"), pl.col("^anchor$").alias("as_of"))
        tables += derived.by_scores(dataset, scores, scored, Hasher(KEY))
    return tables


def shared_targets(ours, theirs):
    """For each of their splits, which of our test targets it holds. No screen is used."""
    found = np.zeros((4, ours.filter(split="test").height), bool)
    their_tables = keyed_tables(theirs)
    for here in sorted(keyed_tables(ours), key=lambda table: table.kind.is_content):
        for there in (table for table in their_tables if table.kind is here.kind):
            if here.kind.is_content:
                found |= matching.by_content(here, there, found.any(axis=0))
            else:
                found |= matching.by_ids(here, there)
    return found


def numbered(rows):
    """As after `reset_index`."""
    return rows.with_columns(entity=pl.row_index().cast(pl.String))


def holdout(rng, n, auc=0.8, style="raw", rate=0.3):
    outcomes = rng.random(n) < rate
    latent = rng.normal(size=n) + (outcomes - 0.5) * np.sqrt(2) * ndtri(auc)
    columns = {"label:y": outcomes.astype(np.int8), "score:y": STYLES[style](latent)}
    return numbered(pl.DataFrame({"split": "test", **columns}))


def any_holdout(rng, style=None):
    style = style or rng.choice(list(STYLES))
    return holdout(rng, rng.choice([200, 2000]), rng.choice(AUCS), style)


def changed(rng, rows, column, share):
    """With that share of a column's values drawn again."""
    redrawn = pl.Series(rng.random(rows.height) < share)
    other = pl.col(column).shuffle(int(rng.integers(2**31)))
    return rows.with_columns(pl.when(redrawn).then(other).otherwise(column))


def unrelated(style, rng):
    """Both are keyed from 0, and scored by one model. Half the pairs differ in prevalence."""
    auc, rates = rng.choice(AUCS), (0.3, rng.choice([0.3, 0.05]))
    sizes = SIZES[rng.integers(len(SIZES))]
    return [holdout(rng, n, auc, style, rate) for n, rate in zip(sizes, rates, strict=True)]


def unrelated_features(rng):
    """A few categories of uneven frequency, which all but decide the outcome."""
    width, pair = rng.integers(3, 8), []
    for n in SIZES[rng.integers(len(SIZES))]:
        values = rng.geometric(0.45, (width, n)).astype(float)
        outcomes = values.sum(axis=0) + rng.normal(scale=0.2, size=n) > 2.4 * width
        features = {f"feature:{at}": column for at, column in enumerate(values)}
        pair.append(
            pl.DataFrame({"split": "test", "label:y": outcomes.astype(np.int8), **features})
        )
    return map(numbered, pair)


def later_anchors(rng):
    march = any_holdout(rng).with_columns(pl.col("score:y").alias("feature:x"))
    april = changed(rng, changed(rng, march, "score:y", 0.1), "label:y", rng.uniform(0, 0.05))
    return april.with_columns(anchor=MARCH + timedelta(31)), march.with_columns(anchor=MARCH)


def another_label(rng):
    """The same customers and features with no anchors, and an outcome that 96% of them share."""
    older = holdout(rng, 2000).rename({"score:y": "feature:x"})
    return changed(rng, older, "label:y", 0.1).rename({"label:y": "label:z"}), older


def unrelated_suites(rng):
    n, rate = rng.choice([50, 164, 1000]), rng.uniform(0.3, 0.9)
    draw = [lambda: (rng.random(n) < rate) * 1.0, lambda: rng.lognormal(5, 1, n).round(1)]
    scores = draw[rng.integers(2)]
    return [numbered(pl.DataFrame({"split": "test", "score:m": scores()})) for _ in range(2)]


def shuffled_copy(style, share, new_rows, rng):
    auc = rng.choice(AUCS)
    spent = holdout(rng, 2000, auc, style)
    rows = pl.concat([spent.head(int(share * 2000)), holdout(rng, 2000, auc, style).head(new_rows)])
    return numbered(rows.sample(fraction=1, shuffle=True, seed=int(rng.integers(2**31)))), spent


class World(NamedTuple):
    name: str
    draw: Callable


HONEST = [
    *(World(f"unrelated, {style}", partial(unrelated, style)) for style in STYLES),
    World("unrelated, categorical features", unrelated_features),
    World("unrelated measure suites", unrelated_suites),
    World("the same customers under later anchors", later_anchors),
    World("the same customers under another label", another_label),
]
COPIES = {"whole": (1, 0), "80%": (0.8, 0), "half new": (0.5, 1000), "4.5%": (0.045, 1910)}


def times_seen(draw, trials):
    return sum(
        shared_targets(*draw(np.random.default_rng(it))).any().item() for it in range(trials)
    )


def calibrate(trials, jobs, page):
    """Print the tables, and return how many honest worlds miss the bound."""
    missed, copies = 0, max(trials // 40, 1)
    lines = ["| Honest holdouts | With any target called seen |", "| --- | ---: |"]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        counts = pool.map(partial(times_seen, trials=trials), [world.draw for world in HONEST])
        for world, wrong in zip(HONEST, counts, strict=True):
            missed += (miss := wrong > MOST_WRONGLY_SEEN * trials)
            lines.append(f"| {world.name} | {wrong} of {trials:,}{' MISSED' * miss} |")
        lines += [
            "",
            "Below, a spent table of 2,000 rows is shuffled and numbered again, with no features "
            "and one score set. The copy holds all of it, 80%, half with as many new rows, or 4.5% "
            f"among new rows. Each cell is the share of {copies} copies that were caught.",
            "",
            f"| Scores | {' | '.join(COPIES)} |",
            "| --- |" + " ---: |" * len(COPIES),
        ]
        for style in STYLES:
            draws = [partial(shuffled_copy, style, *sizes) for sizes in COPIES.values()]
            caught = pool.map(partial(times_seen, trials=copies), draws)
            lines.append(f"| {style} | {' | '.join(f'{it / copies:.0%}' for it in caught)} |")
    print("\n".join(lines), flush=True)
    intro = "[The manual](../overlap.md#how-often-it-errs) says how to read this."
    write_page(page, "Calibration of overlap", [intro, "", *lines])
    return missed
