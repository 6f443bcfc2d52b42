import copy
import gzip
import json
import re
from typing import get_args

import pytest
from pydantic import ValidationError

from tests.unit.judging.building import churn, declared, judge, scorers, targets
from tests.unit.judging.method_1_cases import CASES, REPORTS, tables_of
from troth_contracts.errors import TrothError
from troth_contracts.evidence import NotEvaluated
from troth_contracts.report import Conclusion, Report, Result
from troth_domain.methods import METHOD_VERSION, with_method_version
from troth_judging.recomputing import disagreements, recompute
from troth_ledger.canonical import canonical
from troth_reports.verdict.sentences import caveats

METHOD_1 = json.loads(gzip.decompress(REPORTS.read_bytes()))
TRUTH, GOOD, WEAK = churn(120)
ROWS = targets(TRUTH)
SEALED = scorers(ROWS, model=GOOD, old=WEAK)


@pytest.mark.parametrize("name", CASES)
def test_a_report_of_release_0_1_0_recomputes_and_keeps_its_bytes(name):
    """A failure here means that method 1 moved. Put the change behind `version < 2`."""
    report = Report.model_validate(METHOD_1[name])
    assert recompute(report, *tables_of(name)) == []
    assert canonical(report.document()) == canonical(METHOD_1[name])


def test_a_protocol_of_method_1_is_judged_by_the_current_one_and_its_report_names_both():
    pinned = declared(method={"version": "1"})
    assert pinned == with_method_version(declared(), "1")
    report = judge(pinned, ROWS, SEALED)
    used = report.document()["verdict"]["recompute"]
    assert (used["declared_method_version"], used["method_version"]) == ("1", METHOD_VERSION)
    assert recompute(report, ROWS, SEALED) == []
    assert caveats(report)[0].startswith(
        f"The protocol was declared under method 1, and is judged by method {METHOD_VERSION}"
    )
    assert judge(declared(), ROWS, SEALED).verdict.recompute.declared_method_version is None


@pytest.mark.parametrize(("protocol", "claimed"), [("1", "1"), ("2", "1")])
def test_a_report_cannot_claim_another_method(protocol, claimed):
    altered = judge(declared(method={"version": protocol}), ROWS, SEALED).document()
    altered["verdict"]["recompute"]["method_version"] = claimed
    # Under a protocol of method 1 the claim is allowed, and the figures give it away.
    differs = "ci[0]" if protocol == "1" else "method_version"
    assert differs in recompute(Report.model_validate(altered), ROWS, SEALED)[0]


def test_a_later_method_is_refused_in_a_protocol_and_in_a_report():
    later = str(int(METHOD_VERSION) + 1)
    altered = judge(declared(), ROWS, SEALED).document()
    altered["verdict"]["recompute"]["method_version"] = later
    for attempt in (
        lambda: declared(method={"version": later}),
        lambda: judge(with_method_version(declared(), later), ROWS, SEALED),
        lambda: recompute(Report.model_validate(altered), ROWS, SEALED),
    ):
        with pytest.raises(TrothError) as raised:
            attempt()
        assert raised.value.reason == "method_version_unknown"


def test_other_inputs_do_not_recompute():
    report = judge(declared(metrics=["auc", "log_loss"]), ROWS, SEALED, seed=7)
    assert recompute(report, ROWS, scorers(ROWS, model=GOOD**2, old=WEAK))


WORDING = re.compile(r"\.(detail|engine|calls)\b")
TAKEN_AS_GIVEN = re.compile(
    r"\.labels\.|\.evaluation_basis\.(split|\w+_id|\w+_at|target_set_\w+|eras\w+)$"
    r"|\.verdict\.(confirmatory|prior_test_accesses|seen_share|protocol_attempt)$"
)
"""Only the ledger can vouch for these, which it does through the report's fingerprint."""
CODES = [get_args(kind) for kind in (Result, NotEvaluated, Conclusion)]
CODES += [("fail", "incomplete"), ("worse", "below_margin", "too_little_data", "runs_rule")]
CODES += [("beat", "hold"), ("interval", "none"), ("criterion", "diagnostic")]
CODES += [("fixture", "production")]


def leaves(node, path=()):
    """One leaf of each kind. Of a list, that is its first and its last item."""
    if isinstance(node, dict):
        for key, child in node.items():
            yield from leaves(child, (*path, key))
    elif isinstance(node, list):
        for index in sorted({0, len(node) - 1} if node else ()):
            yield from leaves(node[index], (*path, index))
    else:
        yield path, node


def edits(value):
    """Other values for a leaf, of which the schema may allow only some."""
    if value is None:
        return [1, [0.1, 0.2], "too_few_units", "worse", "hold", "harm"]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1 if isinstance(value, int) else value * (1 - 1e-9) + 1e-11]
    codes = [code for kind in CODES if value in kind for code in kind if code != value]
    return [*codes, value[:-1] + ("0" if value[-1:] != "0" else "1")]


def with_leaf(document, path, value):
    node = edited = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    try:
        return Report.model_validate(edited)
    except ValidationError:
        return None


@pytest.mark.parametrize("name", ["slices", "passes, runs", "equal scorers"])
def test_every_edit_of_a_figure_result_or_code_is_caught_and_no_rewording_is(name):
    document, tables, tried = METHOD_1[name], tables_of(name), 0
    for path, value in leaves(document):
        where = "".join(f".{key}" for key in path)
        edited = next(filter(None, (with_leaf(document, path, new) for new in edits(value))), None)
        if edited is None or TAKEN_AS_GIVEN.search(where):
            continue
        try:
            caught = bool(recompute(edited, *tables))
        except (TrothError, KeyError):
            # Terms that were edited may name a label, a slice or a metric that does not exist.
            caught = path[0] == "terms" or path[-1] == "method_version"
        assert caught != bool(WORDING.search(where)), where
        tried += 1
    assert tried > 90


def test_a_disagreement_names_its_place_and_both_values():
    altered = judge(declared(), ROWS, SEALED).document()
    altered["verdict"]["criteria"][0]["units"] += 1
    assert recompute(Report.model_validate(altered), ROWS, SEALED) == [
        "report.verdict.criteria[0].units is 121, and recomputing gives 120"
    ]


@pytest.mark.parametrize(
    ("ours", "theirs", "agree"),
    [
        (1.0, 1 + 5e-13, True),
        (1.0, 1 + 2e-12, False),
        (0, 5e-16, True),
        (0.0, 2e-15, False),
        (10**13, 10**13 + 1, False),
        (True, 1, False),
        (None, 0.0, False),
        ([1], [1, 2], False),
    ],
)
def test_numbers_agree_within_the_tolerance_and_all_else_exactly(ours, theirs, agree):
    assert (disagreements({"x": ours}, {"x": theirs}) == []) == agree
