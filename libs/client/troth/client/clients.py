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
from troth.client.storage import StorageCalls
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
    StorageCalls,
):
    pass


class Client(_Calls, BlockingTransport):
    """Troth's HTTP API. It is safe to share between threads.

    `url` and `token` are by default TROTH_URL and TROTH_TOKEN, or else those of the stack that
    `troth up` started. In place of a token, `token_file` or TROTH_TOKEN_FILE names a file to read
    for each request. It works in `project`, else TROTH_PROJECT, else its token's project. `timeout`
    bounds one request, and `patience` is how long a busy or unreachable server is tried again, both
    in seconds. A refusal is raised as a `troth.TrothError`.

    These arguments mean the same in every call:

    - `model`, `protocol`, `dataset`, `snapshot`, `bundle`, `slot`, `study`, `label`, `comparator`:
      a name, an id, or a record that an earlier call returned. A model may be `NAME@VERSION`.
      Where there is only one, it can mostly be left out.
    - `table`, `tables`: a file, a folder or glob of parts, a URL in object storage, a pandas,
      Polars or Arrow table, a dict of columns, or what `upload` returned.
    - `reading`: what a file cannot always say for itself. These are `timezone`, `time_unit`,
      `date_format`, `decimal`, `delimiter`, `encoding` and `sheet`. A refusal names the one that
      it needs.
    - `limit`, `filters`: the most records to list, and the values that their fields must have.
    - `wait`, `timeout`, `on_progress`: whether to wait for a job, for how many seconds at most, and
      a function that is told what the job is doing.

    >>> with troth.Client("https://troth.example.com", token) as client:
    ...     evaluation = client.evaluate("gbdt")
    """


class AsyncClient(_Calls, AwaitingTransport):
    """`Client`, with every call awaited.

    >>> async with troth.AsyncClient() as client:
    ...     evaluation = await client.evaluate("gbdt")
    """
