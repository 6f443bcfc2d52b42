"""One JSON object a line, with no secret and no value from users' rows.

An exception's message can quote either, so a log gets its type, its reason and its frames.
"""

import json
import logging
import re
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from opentelemetry import trace

from troth_contracts.errors import TrothError

_SECRETS = re.compile(
    r"(?<=://)[^/\s]+(?=@)|(?<=Bearer )\S+|\btroth_[0-9a-f]{64}|\beyJ[\w-]{8,}\.[\w.-]+"
)


def _name(error: BaseException) -> str:
    kind = type(error).__name__
    return f"{kind}({error.reason})" if isinstance(error, TrothError) else kind


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            waiting += [error.__cause__ or error.__context__, *getattr(error, "exceptions", ())]


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str, *, error_text: bool = False) -> None:
        super().__init__()
        self._service = service
        self._error_text = error_text

    def format(self, record: logging.LogRecord) -> str:
        raised = list(_chain(record.exc_info[1] if record.exc_info else None))
        message = record.getMessage()
        if not self._error_text:
            mentioned = [part for part in (record.msg, *(record.args or ())) if _is_error(part)]
            for error in [*raised, *mentioned]:
                message = _without(message, error)
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": _SECRETS.sub("***", message),
            **getattr(record, "fields", {}),
        }
        if (context := trace.get_current_span().get_span_context()).is_valid:
            line["trace_id"] = f"{context.trace_id:032x}"
        if raised:
            line["errors"] = [self._describe(error) for error in raised]
        return json.dumps(line)

    def _describe(self, error: BaseException) -> dict[str, Any]:
        frames = [
            f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}:{number}"
            for frame, number in traceback.walk_tb(error.__traceback__)
        ]
        text = {"text": _SECRETS.sub("***", str(error))} if self._error_text else {}
        return {"type": _name(error), **text, "frames": frames}


def _is_error(part: object) -> bool:
    return isinstance(part, BaseException)


def _without(message: str, error: Any) -> str:
    if message.startswith("Task exception was never retrieved"):
        return message.partition("\n")[0]  # asyncio goes on to quote the error, abbreviated.
    forms = [re.escape(form) for form in (repr(error), str(error)) if form]
    return re.sub("|".join(forms), lambda _: _name(error), message)


def log_as_json(service: str, level: str, *, error_text: bool = False) -> None:
    """Libraries log from WARNING up, whatever `level` is: below that they quote payloads."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(service, error_text=error_text))
    handler.addFilter(lambda r: r.levelno >= logging.WARNING or r.name.startswith("troth"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("troth_runtime", f"troth_{service.replace('-', '_')}"):
        logging.getLogger(package).setLevel(level)
