"""What is simulated. A scenario gives a cell for each of its metrics and each question."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.calibration import trials
from tests.calibration.worlds import (
    Binary,
    Demand,
    Latency,
    Marks,
    Multiclass,
    Passes,
    Regression,
    Search,
    Series,
    Unlike,
    Weighted,
)
from troth_metrics.scored import MetricSettings
from troth_stats.terms import IntervalMethod


@dataclass(frozen=True)
class Scenario:
    section: str
    name: str
    world: Callable
    entities: int
    metrics: tuple[str, ...]
    parameters: MetricSettings = MetricSettings(list_size=10)  # noqa: RUF009 (frozen)
    method: IntervalMethod = IntervalMethod()  # noqa: RUF009
    trial: Callable = trials.one_look


ORDER = ("auc", "average_precision")
LISTS = ("lift@1pct", "lift@10pct", "capture@5pct")
THRESHOLD = ("accuracy", "precision", "recall", "f1")
BINARY = (*ORDER, *LISTS, *THRESHOLD, "brier", "log_loss")
FEWER = ("auc", "average_precision", "lift@10pct", "accuracy", "f1", "log_loss")
MULTICLASS = ("macro_f1", "macro_auc", "accuracy", "log_loss")
REGRESSION = ("mae", "rmse", "r2")
MEAN = ("mean",)
BOTH_CLASSES = ("fpr", "specificity", "balanced_accuracy", "mcc", "bias", "profit")
FORECASTS = ("pinball@0.9", "wape", "mase", "bias")
LATENCY = ("mean", "quantile@0.95", "quantile@0.5")
RANKING = ("ndcg@10", "mrr", "map", "recall@5")
WEIGHTED = ("auc", "average_precision", "lift@10pct", "accuracy", "f1", "brier")
SLICED = ("auc", "recall", "brier")


def binary(name, entities, positives, metrics, listed=10, **world):
    # The threshold is the base rate, so that rare positives are flagged too.
    parameters = MetricSettings(threshold=positives, list_size=listed, payoffs=(0, -1, -2, 5))
    name = f"{entities:,} entities, {positives:.0%} positive{name}"
    return Scenario(
        "Binary labels", name, Binary(positives, **world), entities, metrics, parameters
    )


def regression(errors, entities, metrics=REGRESSION, **world):
    name = f"{entities:,} entities, {errors} errors" + (", unequal sizes" if world else "")
    world = Regression(errors, **world)
    return Scenario("Regression", name, world, entities, metrics)


def unlike(errors, entities, metrics=REGRESSION):
    name = f"{entities:,} entities, {errors} errors against normal ones"
    return replace(regression(errors, entities, metrics), name=name, world=Unlike(errors))


def multiclass(entities, shares, sizes=1):
    name = f"{entities:,} entities, {len(shares)} classes, the rarest {min(shares):.0%}"
    name += "" if sizes == 1 else ", unequal sizes"
    return Scenario("Multiclass labels", name, Multiclass(shares, sizes), entities, MULTICLASS)


def passes(entities, slips, name="", **world):
    name = f"{entities:,} entities, slips on {slips[0]:.1%} and {slips[1]:.1%}{name}"
    return Scenario("Pass rates and marks", name, Passes(slips, **world), entities, MEAN)


def serial(periods, length, name, **world):
    name = f"{periods:,} periods in blocks of {length}, {name}"
    method = IntervalMethod(block_length=length)
    return Scenario("Serial dependence", name, Series(**world), periods, MEAN, method=method)


def other(section, name, world, entities, metrics, **settings):
    parameters = MetricSettings(list_size=10, **settings)
    return Scenario(section, f"{entities:,} entities, {name}", world, entities, metrics, parameters)


def marks(entities, collapses, limits):
    name = f"marks from 1 to 5, {collapses:.1%} collapse" + (", with `range`" if limits else "")
    return other("Pass rates and marks", name, Marks(collapses), entities, MEAN, range=limits)


def five_looks(name, world, entities, metrics):
    name = f"{entities:,} entities, {name}"
    return Scenario("Five looks", name, world, entities, metrics, trial=trials.five_looks)


SIZES = (20, 100, 500)
SCENARIOS = [
    binary(" exactly", 20, 0.5, BINARY, exact=True),
    binary("", 40, 0.5, (*BINARY, "missed")),
    binary(" exactly", 100, 0.1, BINARY, exact=True),
    binary("", 200, 0.3, (*BINARY, "missed", "precision@list")),
    binary(" exactly", 1000, 0.01, BINARY, exact=True),
    binary("", 1000, 0.1, (*BINARY, "recall@list"), listed=50),
    binary("", 1000, 0.5, (*BINARY, "missed", "precision@list"), listed=500),
    binary("", 5000, 0.01, FEWER),
    binary("", 5000, 0.1, ("auc", "log_loss", "capture@5pct")),
    binary(", five distinct scores", 60, 0.3, FEWER, tied=True),
    binary(", five distinct scores", 2000, 0.25, (*FEWER, "capture@5pct"), tied=True),
    binary(", scorers correlated 0.9", 1000, 0.5, FEWER, correlation=0.9, separations=(1.5, 1.4)),
    binary(", AUC 0.99 and 0.96", 100, 0.3, FEWER, separations=(3.3, 2.5)),
    binary(", AUC 0.98 and 0.96", 1000, 0.5, FEWER, separations=(2.9, 2.5)),
    binary(", top 10 nearly all positive", 500, 0.3, ("precision@list",), separations=(3, 1.7)),
    *(
        binary(
            f", blind to {blind:.1%} of them",
            entities,
            0.3,
            ("auc", "average_precision", "recall", "brier"),
            separations=(3, 3),
            correlation=0.98,
            blind=blind,
        )
        for entities, blind in ((100, 0.05), (330, 0.035), (1000, 0.015))
    ),
    binary(", 10 rows each", 300, 0.3, ("auc", "lift@10pct", "f1"), sizes=10),
    binary(", unequal sizes", 40, 0.5, FEWER, sizes="unequal"),
    binary(", unequal sizes", 200, 0.2, FEWER, sizes="unequal"),
    multiclass(60, (0.34, 0.33, 0.33)),
    multiclass(300, (0.4, 0.3, 0.15, 0.1, 0.05)),
    multiclass(100, (0.5, 0.3, 0.2), "unequal"),
    multiclass(1500, (1 / 3, 1 / 3, 1 / 3)),
    *(regression(errors, n) for errors in ("normal", "t5", "lognormal(0.5)") for n in SIZES),
    regression("t5", 2000),
    *(regression("lognormal(1)", n) for n in SIZES),
    *(unlike(errors, n) for errors in ("t5", "lognormal(0.5)") for n in SIZES),
    unlike("t5", 2000),
    *(unlike("lognormal(1)", n, ("mae",)) for n in SIZES),
    *(regression("normal", n, sizes="unequal") for n in SIZES),
    *(passes(n, (0, 3 / n)) for n in (20, 100, 1000)),
    *(passes(n, (1 / n, 5 / n)) for n in (20, 100, 1000)),
    *(passes(n, (0.1, 0.2)) for n in (20, 100, 500, 5000)),
    passes(100, (0, 0.03), ", 25 rows each", sizes=25),
    passes(100, (0.05, 0.1), ", unequal sizes", sizes="unequal"),
    passes(200, (0.003, 0.015), ", marks out of 5", top=5),
    passes(500, (0.2, 0.3), ", marks out of 5", top=5),
    serial(100, 10, "autocorrelation 0.5", autocorrelation=0.5),
    serial(500, 10, "autocorrelation 0.5", autocorrelation=0.5),
    serial(200, 20, "autocorrelation 0.8", autocorrelation=0.8),
    serial(1000, 20, "autocorrelation 0.8", autocorrelation=0.8),
    serial(365, 7, "sums over 7 periods", window=7),
    *(
        binary(f", scorers correlated {correlation}", n, 0.36, ("auc",), correlation=correlation)
        for n in (50, 113, 250, 500)
        for correlation in (0.5, 0.9)
    ),
    *(
        binary(", at the threshold", n, share, (*BOTH_CLASSES, *more))
        for n, share, more in ((60, 0.5, ()), (300, 0.1, ("recall@fpr=0.1",)))
    ),
    binary(" exactly, at the threshold", 600, 0.02, ("balanced_accuracy", "mcc"), exact=True),
    binary(", at a rate", 1500, 0.3, ("recall@fpr=0.01", "lift@2.5pct", "capture@20pct", "mcc")),
    binary(", at a rate", 400, 0.5, ("recall@fpr=0.01",), separations=(2.5, 2)),
    binary(", at a rate, 3 rows each", 800, 0.5, ("recall@fpr=0.01",), sizes=3),
    binary(", 1 to 10 rows each", 60, 0.5, (*FEWER, "fpr", "mcc"), sizes="1 to 10"),
    binary(", rare for accuracy", 500, 0.01, ("accuracy", "fpr", "brier", "log_loss")),
    *(
        binary(f", wrongly sure on 0.3%{name}", 500, 0.3, ("log_loss", "brier"), **world)
        for name, world in (
            (" and rightly on 5%", {"wrongly_sure": 0.003, "sure": 0.05}),
            (" and never rightly", {"wrongly_sure": 0.003}),
        )
    ),
    passes(50, (0, 0.1)),
    passes(60, (0.02, 0.08), ", 1 to 10 rows each", sizes="1 to 10"),
    *(
        marks(n, collapses, limits)
        for n, collapses in ((50, 0.04), (200, 0.01), (1000, 0.005))
        for limits in (None, (1, 5))
    ),
    *(other("Forecasts", "skewed demand", Demand(), n, FORECASTS) for n in (50, 500)),
    *(
        other("Forecasts", "range 0 to 4", Demand(4), n, (*FORECASTS, *REGRESSION), range=(0, 4))
        for n in (100, 2000)
    ),
    other("Regression", "t3 errors, clip 5", Regression("t3"), 300, ("mae", "rmse"), clip=5),
    *(other("Latency", "no timeouts", Latency(), n, LATENCY) for n in (100, 1000)),
    other("Latency", "1 to 10 rows each", Latency(sizes="1 to 10"), 200, LATENCY),
    other("Latency", "1% timeouts", Latency(0.01), 100, LATENCY),
    other("Latency", "1% timeouts, range 0 to 30", Latency(0.01), 100, MEAN, range=(0, 30)),
    *(other("Ranking", "each a query", Search(), n, RANKING) for n in (30, 300)),
    other("Ranking", "tied scores", Search(tied=True), 100, RANKING),
    other("Ranking", "blind to 2%", Search((3, 3), blind=0.02), 100, RANKING),
    *(
        other("Weights", f"{name}, weights {weights}", Weighted(world, weights), n, metrics)
        for weights, n in (("1 to 4", 150), ("5% at 20", 400), ("lognormal", 300))
        for name, world, metrics in (
            ("30% positive", Binary(0.3), WEIGHTED),
            ("slips", Passes((0.01, 0.3)), MEAN),
            ("normal errors", Regression("normal"), REGRESSION),
        )
    ),
    other(
        "Weights",
        "each entity alike",
        Weighted(Binary(0.3, sizes="unequal"), "entity"),
        100,
        ("auc", "accuracy", "brier"),
    ),
    other(
        "Weights",
        "Pareto(1.2) sizes, slips in the largest",
        Weighted(Passes((0.05, 0.5), "Pareto"), "sizes"),
        100,
        MEAN,
    ),
    *(
        Scenario(section, f"{n:,} entities, {name}", world, n, SLICED, trial=trial)
        for section, trial, n, name, world in (
            ("Gaps", trials.gap, 200, "disjoint slices", Binary(0.4)),
            ("Gaps", trials.gap, 1500, "disjoint slices", Binary(0.4)),
            ("Gaps", trials.gap, 200, "most in both slices", Binary(0.4, sizes=3)),
            ("Each slice", trials.each, 1000, "the smallest slice a fifth", Binary(0.4)),
        )
    ),
    five_looks("30% positive", Binary(0.3), 200, ("auc", "lift@10pct", "f1")),
    five_looks("50% positive", Binary(0.5), 600, ("auc", "accuracy")),
    five_looks("t5 errors", Regression("t5"), 200, ("mae", "rmse")),
    *(unlike("lognormal(1)", n, ("rmse",)) for n in SIZES[1:]),
    *(regression(e, n, ("mae", "rmse")) for e in ("t3", "1% blow-ups") for n in (100, 500)),
]
