"""Populations to sample from. Each draws a sample of entities and three scorers' values.

`model` and `twin` are equally good, and `weaker` is worse. A world's `exact_values` are those of
`model` and `weaker`, for the metrics where they are known.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, gamma, logit, softmax

from troth_stats.terms import Sample

SCORERS = ("model", "twin", "weaker")


def qualities(good, worse, equals=None):
    """Each scorer's name and quality: the usual three, or so many equally good ones."""
    if equals:
        return [(f"equal {number}", good) for number in range(equals)]
    return zip(SCORERS, (good, good, worse), strict=True)


def rows_of(rng, entities, sizes):
    """Each row's entity: so many rows each, from 1 to 10, lognormal around 5, or Pareto(1.2)."""
    if sizes == "1 to 10":
        sizes = rng.integers(1, 11, entities)
    elif sizes == "Pareto":
        sizes = np.minimum(1 + rng.pareto(1.2, entities), 5000).astype(int)
    elif sizes == "unequal":
        sizes = np.ceil(3 * rng.lognormal(size=entities)).astype(int)
    return np.repeat(np.arange(entities), sizes)


def noise(rng, entity, shape=()):
    """Standard normal. Rows of one entity have a correlation of 0.7."""
    own = rng.normal(size=(len(entity), *shape))
    if len(entity) == entity[-1] + 1:
        return own
    return 0.3**0.5 * own + 0.7**0.5 * rng.normal(size=(entity[-1] + 1, *shape))[entity]


@dataclass(frozen=True)
class Binary:
    """Binormal scores, turned into probabilities."""

    positives: float
    separations: tuple[float, float] = (1.5, 1.0)
    """Between the classes, in standard deviations: 1.5 is an AUC of 0.86, and 1.0 of 0.76."""
    correlation: float = 0.5
    sizes: int | str = 1
    exact: bool = False
    """Whether every sample has exactly that share of positives."""
    tied: bool = False
    blind: float = 0.0
    """The share of positives that `weaker` ranks last."""
    sure: float = 0.0
    """The share of rows on which every scorer is certain, and right."""
    wrongly_sure: float = 0.0
    """The share on which `weaker` is certain, and wrong."""

    def __call__(self, rng, entities, equals=None):
        entity = rows_of(rng, entities, self.sizes)
        if self.exact:
            truth = entity < round(entities * self.positives)
        else:
            truth = (rng.random(entities) < self.positives)[entity]
        shared = self.correlation**0.5 * noise(rng, entity)
        scores = {}
        for name, gap in qualities(*self.separations, equals):
            latent = gap * truth + shared + (1 - self.correlation) ** 0.5 * noise(rng, entity)
            if self.tied:
                latent = np.clip(np.round(latent), -1, 3)
            if self.blind and name == "weaker":
                latent[truth & (rng.random(len(entity)) < self.blind)] = -4
            scores[name] = expit(gap * (latent - gap / 2) + logit(self.positives))
        if self.sure:
            easy = rng.random(len(entity)) < self.sure
            scores = {name: np.where(easy, truth, values) for name, values in scores.items()}
        if self.wrongly_sure:
            wrong = rng.random(len(entity)) < self.wrongly_sure
            scores["weaker"] = np.where(wrong, ~truth, scores["weaker"])
        return Sample("binary", truth, entity), scores


@dataclass(frozen=True)
class Multiclass:
    shares: tuple[float, ...]
    sizes: int | str = 1

    def __call__(self, rng, entities):
        classes, entity = len(self.shares), rows_of(rng, entities, self.sizes)
        truth = rng.choice(classes, entities, p=self.shares)[entity]
        shared, scores = noise(rng, entity, (classes,)), {}
        for name, gap in qualities(1.8, 1.2):
            latent = (
                gap * np.eye(classes)[truth] + (shared + noise(rng, entity, (classes,))) / 2**0.5
            )
            scores[name] = softmax(gap * latent + np.log(self.shares), axis=1)
        return Sample("multiclass", truth, entity, classes), scores


def _t_errors(df):
    size = 2 * df**0.5 * gamma((df + 1) / 2) / (np.pi**0.5 * (df - 1) * gamma(df / 2))
    return lambda rng, n: rng.standard_t(df, n), size, df / (df - 2)


def _lognormal_errors(sigma):
    return lambda rng, n: rng.lognormal(0, sigma, n), np.exp(sigma**2 / 2), np.exp(2 * sigma**2)


# How to draw errors, with their exact mean size and mean square.
ERRORS = {
    "normal": (lambda rng, n: rng.normal(size=n), (2 / np.pi) ** 0.5, 1.0),
    "t5": _t_errors(5),
    "t3": _t_errors(3),
    "lognormal(0.5)": _lognormal_errors(0.5),
    "lognormal(1)": _lognormal_errors(1.0),
    "1% blow-ups": (
        lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.01, 30, 1),
        1.29 * (2 / np.pi) ** 0.5,
        9.99,
    ),
}


@dataclass(frozen=True)
class Regression:
    """Independent errors, which for `weaker` are larger by `factor`."""

    errors: str
    factor: float = 1.5
    sizes: int | str = 1

    def __call__(self, rng, entities, equals=None):
        entity, draw = rows_of(rng, entities, self.sizes), ERRORS[self.errors][0]
        truth = 3 * noise(rng, entity)
        scales = qualities(1, self.factor, equals)
        scores = {name: truth + scale * draw(rng, entities)[entity] for name, scale in scales}
        return Sample("regression", truth, entity), scores

    @property
    def exact_values(self):
        _, size, square = ERRORS[self.errors]
        return _of_errors((size, self.factor * size), (square, self.factor**2 * square))


def _of_errors(sizes, squares):
    """No sample pins down a heavy tail's mean square."""
    return {"mae": sizes, "rmse": np.sqrt(squares), "r2": 1 - np.array(squares) / 9}


@dataclass(frozen=True)
class Unlike:
    """`weaker` has the errors that are named. The others' are normal, with the same mean square."""

    errors: str

    def __call__(self, rng, entities):
        draw, _, square = ERRORS[self.errors]
        truth = 3 * rng.normal(size=entities)
        scores = {name: truth + rng.normal(size=entities) for name in SCORERS[:2]}
        scores["weaker"] = truth + draw(rng, entities) / square**0.5
        return Sample("regression", truth), scores

    @property
    def exact_values(self):
        _, size, square = ERRORS[self.errors]
        return _of_errors((ERRORS["normal"][1], size / square**0.5), (1.0, 1.0))


@dataclass(frozen=True)
class Demand:
    """Skewed positive outcomes, and forecasts that are off by a factor and run a little high."""

    most: float = np.inf

    def __call__(self, rng, entities):
        level = rng.lognormal(0, 0.5, entities)
        truth, previous = np.minimum(level * rng.lognormal(0, 0.4, (2, entities)), self.most)
        scores = {
            name: np.minimum(truth * rng.lognormal(spread / 4, spread, entities), self.most)
            for name, spread in qualities(0.2, 0.3)
        }
        return Sample("regression", truth, previous=previous), scores


@dataclass(frozen=True)
class Passes:
    """Marks that all scorers share, except that each loses a mark on a few units of its own."""

    slips: tuple[float, float]
    sizes: int | str = 1
    top: int = 1
    """1 for pass or fail, and more for a judge's marks."""

    def __call__(self, rng, entities):
        entity = rows_of(rng, entities, self.sizes)
        marks = rng.integers(1, self.top + 1, entities)
        rates = qualities(*self.slips)
        scores = {name: (marks - (rng.random(entities) < rate))[entity] for name, rate in rates}
        return Sample("measure", np.zeros(len(entity)), entity), scores

    @property
    def exact_values(self):
        return {"mean": (self.top + 1) / 2 - np.array(self.slips)}


@dataclass(frozen=True)
class Marks:
    """A judge's marks from 1 to 5, mostly high. On a few cases `weaker` collapses to 1."""

    collapses: float
    redrawn: float = 0.2
    """The share of cases on which a scorer's mark is its own, and not the one that all get."""

    def __call__(self, rng, entities):
        shared, *own = rng.choice([3, 4, 5], (4, entities), p=(0.1, 0.3, 0.6))
        marks = np.where(rng.random((3, entities)) < self.redrawn, own, shared)
        marks[2, rng.random(entities) < self.collapses] = 1
        return Sample("measure", np.zeros(entities)), dict(zip(SCORERS, marks, strict=True))

    @property
    def exact_values(self):
        return {"mean": (4.5, 4.5 - 3.5 * self.collapses)}


@dataclass(frozen=True)
class Latency:
    """Lognormal seconds, which for `weaker` are a fifth longer and may time out at 30."""

    timeouts: float = 0.0
    sizes: int | str = 1
    objective = "minimize"

    def __call__(self, rng, entities):
        entity = rows_of(rng, entities, self.sizes)
        shared = noise(rng, entity)
        scores = {
            name: np.minimum(scale * np.exp(0.35 * (shared + noise(rng, entity))), 30)
            for name, scale in qualities(1, 1.2)
        }
        scores["weaker"][rng.random(len(entity)) < self.timeouts] = 30
        return Sample("measure", np.zeros(len(entity)), entity, objective=self.objective), scores


@dataclass(frozen=True)
class Search:
    """Queries of 20 items, a few of them relevant. On `blind` queries `weaker` is reversed."""

    separations: tuple[float, float] = (1.2, 0.8)
    blind: float = 0.0
    tied: bool = False

    def __call__(self, rng, queries):
        query = rows_of(rng, queries, 20)
        relevance = rng.choice(3, len(query), p=(0.85, 0.1, 0.05))
        shared = rng.normal(size=len(query))
        scores = {
            name: gap * relevance + (shared + rng.normal(size=len(query))) / 2**0.5
            for name, gap in qualities(*self.separations)
        }
        scores["weaker"] *= np.where(rng.random(queries) < self.blind, -1, 1)[query]
        if self.tied:
            scores = {name: values.round() for name, values in scores.items()}
        return Sample("ranking", relevance, query), scores


@dataclass(frozen=True)
class Weighted:
    """Another world, in which `weaker` is worse only on the rows that count the most."""

    world: Callable
    weights: str

    def __call__(self, rng, entities):
        sample, scores = self.world(rng, entities)
        rows = len(sample.truth)
        if self.weights == "5% at 20":
            weights = np.where(rng.random(rows) < 0.05, 20.0, 1.0)
            heavy = weights > 1
        elif self.weights == "1 to 4":
            weights = rng.integers(1, 5, rows).astype(float)
            heavy = weights > 2
        elif self.weights == "lognormal":
            weights = rng.lognormal(size=rows)
            heavy = weights > 3
        else:  # By the entities' sizes, or each entity alike.
            sizes = np.bincount(sample.entities)[sample.entities]
            weights, heavy = 1 / sizes if self.weights == "entity" else None, sizes > 20
            heavy = sizes < 3 if self.weights == "entity" else heavy
        scores["weaker"] = np.where(heavy, scores["weaker"].T, scores["twin"].T).T
        return replace(sample, weights=weights), scores


@dataclass(frozen=True)
class Series:
    """One value in each period: first-order autoregressive, or a sum over a moving window."""

    autocorrelation: float = 0.0
    window: int = 1

    def __call__(self, rng, periods):
        shocks = rng.normal(size=(3, periods + 200))
        values = lfilter(np.ones(self.window), [1, -self.autocorrelation], shocks)[:, 200:]
        scores = dict(zip(SCORERS, values + np.array([[1], [1], [0]]), strict=True))
        return Sample("measure", np.zeros(periods), np.zeros(periods, int)), scores

    @property
    def exact_values(self):
        return {"mean": (1.0, 0.0)}
