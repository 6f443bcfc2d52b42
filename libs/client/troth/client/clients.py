"""The two clients. They have the same calls, which the modules beside this one define."""

from troth.client.audit import AuditCalls
from troth.client.backtests import BacktestCalls
from troth.client.baselines import BaselineCalls
from troth.client.cancelling import CancelCalls
from troth.client.datasets import DatasetCalls
from troth.client.evaluations import EvaluationCalls
from troth.client.human_checks import HumanCheckCalls
from troth.client.projects import ProjectCalls
from troth.client.protocols import ProtocolCalls
from troth.client.scorers import ScorerCalls
from troth.client.studies import StudyCalls
from troth.client.suites import SuiteCalls
from troth.client.transports import AwaitingTransport, BlockingTransport


class _Calls(
    ProjectCalls,
    ProtocolCalls,
    DatasetCalls,
    ScorerCalls,
    SuiteCalls,
    EvaluationCalls,
    HumanCheckCalls,
    StudyCalls,
    BacktestCalls,
    CancelCalls,
    BaselineCalls,
    AuditCalls,
):
    pass


class Client(_Calls, BlockingTransport):
    """Troth's HTTP API. It is safe to share between threads.

    With no arguments it reads TROTH_URL and TROTH_TOKEN, or else talks to the stack that
    `troth up` started. A refusal is raised as a `troth.TrothError`. Wherever a call takes a record,
    its name or id will do. It works in `project`, else TROTH_PROJECT, else its token's project.
    In place of a token, `token_file` or TROTH_TOKEN_FILE names a file to read for each request.

    >>> with troth.Client("https://troth.example.com", token) as client:
    ...     evaluation = client.evaluate("gbdt")
    """


class AsyncClient(_Calls, AwaitingTransport):
    """`Client`, with every call awaited.

    >>> async with troth.AsyncClient() as client:
    ...     evaluation = await client.evaluate("gbdt")
    """
