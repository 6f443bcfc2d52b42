"""A case's name for each test: `classname::name`, and what tells it from its namesakes. Pure.

A test keeps the name that the baseline has for it, so that a namesake can come or go.

Namesakes are told apart by their suites, file, browser or report, as in `cart::adds [webkit]`.
What is still alike, such as a retry, takes the worst outcome that ran. If one case of the baseline
stands for several tests, it takes their worst until a promotion splits it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from troth.gate.results import CASE, VALUE, Results, Test

PASSED = VALUE + "passed"
_HOST = 2
_MOST_BRACKETS = 20


def named_for(results: Results, known: Iterable[str], *, promoting: bool = False) -> Results:
    """`results.tests` as cases, for a baseline with the `known` cases.

    Where one known case stands for several tests, a comparison takes their worst outcome, and a
    promotion gives each a case of its own.
    """
    names = set(known)
    stems = {stem for name in names if name.endswith("]") for stem in _stems(name)}
    counts = Counter(test.name for test in results.tests)
    if not results.cases.is_empty() and len(counts) == len(results.tests) and not stems:
        return results  # Named already, and the baseline can change nothing.
    named: list[tuple[str, Test]] = []
    namesakes = defaultdict(list)
    for test in results.tests:
        if counts[test.name] > 1 or test.name in stems:
            namesakes[test.name].append(test)
        else:
            named.append((test.name, test))
    shared = []
    for tests in namesakes.values():
        claims = defaultdict(list)
        for test, own in zip(tests, _own_names(tests), strict=True):
            claims[_known_name(test, names, stems) or own].append((own, test))
        for name, claimants in claims.items():
            if len({own for own, _ in claimants}) > 1:
                shared.append(name)
                if promoting:
                    named += claimants
                    continue
                # The baseline says at most that one of them failed. More may be new failures.
                failing = [(own, test) for own, test in claimants if test.passed == 0]
                named += failing if len({own for own, _ in failing}) > 1 else []
            named += ((name, test) for _, test in claimants)
    runs = pl.DataFrame(
        {CASE: [name for name, _ in named], PASSED: [test.passed for _, test in named]},
        {CASE: pl.String, PASSED: pl.Float64},
    )
    # The worst of the outcomes that ran. Were a skip the worst, it would hide its namesakes.
    cases = runs.group_by(CASE, maintain_order=True).agg(pl.col(PASSED).min(), runs=pl.len())
    repeated = tuple(cases.filter(pl.col("runs") > 1)[CASE].sort())
    crashes = {name for name, test in named if test.crashed and test.passed == 0}
    return replace(
        results,
        cases=cases.drop("runs"),
        repeated=repeated,
        crashes=(*sorted(crashes), *results.crashes_outside),
        replaced=tuple(shared) if promoting else (),
        notes=(_note(results, len(cases), len(repeated), 0 if promoting else len(shared)),),
    )


def _own_names(tests: list[Test]) -> list[str]:
    """The name, and each qualifier in turn that tells more of these namesakes apart."""
    names = [test.name for test in tests]
    for at in range(len(tests[0].qualifiers) if len(tests) > 1 else 0):
        longer = [
            _qualified(name, test.qualifiers[at]) if at != _HOST or test.host_is_project else name
            for name, test in zip(names, tests, strict=True)
        ]
        names = longer if len(set(longer)) > len(set(names)) else names
    return names


def _known_name(test: Test, known: set[str], stems: set[str]) -> str | None:
    """The most qualified of the test's possible names that is known."""
    possible = [test.name]
    for qualifier in filter(None, test.qualifiers):
        possible += [_qualified(name, qualifier) for name in possible if name in stems]
    return max((name for name in possible if name in known), key=len, default=None)


def _stems(name: str) -> Iterator[str]:
    """What the name may have been before each of its qualifiers."""
    for _ in range(_MOST_BRACKETS):
        if not (name := name.rpartition(" [")[0]):
            return
        yield name


def _qualified(name: str, qualifier: str) -> str:
    return f"{name} [{qualifier}]" if qualifier else name


def _note(results: Results, names: int, repeated: int, shared: int) -> str:
    outcomes = Counter(test.passed for test in results.tests)
    note = (
        f"{len(results.tests):,} test runs ({outcomes[1]:,} passed, {outcomes[0]:,} failed, "
        f"{outcomes[None]:,} skipped) under {names:,} names."
    )
    if repeated:
        note += f" {repeated:,} names repeat, and each takes its worst outcome."
    if shared:
        note += f" The next promotion splits {shared:,} of those into their different tests."
    if results.crashes_outside:
        note += f" Suites with an error outside any test: {len(results.crashes_outside):,}."
    return note
