"""A gate result as a pull request's comment, in GitHub's Markdown."""

import hashlib
from collections.abc import Iterable
from urllib import parse

from troth_contracts.errors import TrothError
from troth_contracts.gate import GateResult
from troth_reports.formats.markdown import draw, quote
from troth_reports.gate import tables
from troth_reports.gate.sentences import sentences

# GitHub refuses a comment of more than 65,536 characters.
MAX_BYTES = 60_000
_CASES_SHOWN = 100


def marker(suite: str) -> str:
    """The first line, by which the workflow finds its earlier comment on the same suite."""
    return f"<!-- troth-gate:{hashlib.sha256(suite.encode()).hexdigest()[:16]} -->"


def render_comment(result: GateResult, run_url: str | None = None) -> str:
    """The Markdown for a `result` of `gate.compare`, with a link to `run_url`.

    >>> Path("comment.md").write_text(troth.gate.render_comment(result))
    """
    body = [
        *draw(tables.results(result)),
        "",
        *(f"- {sentence}" for sentence in sentences(result, quote, _CASES_SHOWN)),
    ]
    version, digest = quote(result.dataset_version), quote(result.baseline_digest)
    footer = f"Dataset version {version}, baseline {digest}."
    return _comment(result.suite, result.overall, body, footer, run_url)


def render_refusal(suite: str, error: TrothError, run_url: str | None = None) -> str:
    """Without this, an earlier "pass" would stay on the pull request."""
    body = [f"Reason: `{error.reason}`", "", quote(error.detail, limit=2000)]
    return _comment(suite, "refused", body, "Nothing has passed.", run_url)


def _comment(suite: str, outcome: str, body: Iterable[str], footer: str, url: str | None) -> str:
    lines = [marker(suite), f"### Troth gate on {quote(suite)}: {outcome}", ""]
    room = MAX_BYTES
    for line in body:
        room -= len(line.encode()) + 1
        if room < 0:
            lines += ["", "The rest is too long for a comment: `--json` prints all of it."]
            break
        lines.append(line)
    if url and url.startswith(("https://", "http://")):
        footer += f" [The run]({parse.quote(url[:1000], safe=':/?=&#%')})."
    return "\n".join([*lines, "", footer, ""])
