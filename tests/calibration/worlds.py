"""Populations to sample from. Each draws a sample of entities and three scorers' values.

`model` and `twin` are equally good, and `weaker` is worse.
"""

from dataclasses import dataclass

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
    """Each row's entity: so many rows each, or lognormal numbers of rows around 5."""
    if sizes == "unequal":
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

    def improvement(self, metric):
        """Exact, because no sample pins down a heavy tail's mean square."""
        _, size, square = ERRORS[self.errors]
        return {
            "mae": (self.factor - 1) * size,
            "rmse": (self.factor - 1) * square**0.5,
            "r2": (self.factor**2 - 1) * square / 9,
        }[metric]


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

    def improvement(self, metric):
        _, size, square = ERRORS[self.errors]
        return size / square**0.5 - ERRORS["normal"][1] if metric == "mae" else 0.0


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

    def improvement(self, _):
        return self.slips[1] - self.slips[0]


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

    def improvement(self, _):
        return 1.0
