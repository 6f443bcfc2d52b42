"""Running one function on many partitions, on a Dask cluster. Dask schedules and retries.

The client lives in the worker process. When that is stopped, Dask drops its tasks.
"""

import pickle
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

from pydantic import FilePath, ValidationInfo, field_validator
from pydantic_settings import BaseSettings

from troth_contracts.errors import TrothError, Unavailable
from troth_runtime.settings import Settings, naming_variables

if TYPE_CHECKING:
    from distributed import Client

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CONNECT_SECONDS = 20
_RETRIES = 2
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class ClusterSettings(BaseSettings):
    model_config = Settings.model_config

    dask_ca_file: FilePath | None = None
    """The authority that signs the Dask cluster's certificates."""
    dask_cert_file: FilePath | None = None
    """This service's certificate for that cluster."""
    dask_key_file: FilePath | None = None
    """Its key, unless the certificate's file holds it."""
    dask_address: str | None = None
    """For the registry and the backtest service: tls://HOST:PORT of a Dask scheduler. Only loopback
    may use tcp://. It needs the extra `troth[dask]`."""

    @classmethod
    def from_environment(cls) -> Self:
        with naming_variables():
            return cls()

    @field_validator("dask_address")
    @classmethod
    def _is_private(cls, address: str | None, info: ValidationInfo) -> str | None:
        """Whoever can talk to a cluster can run code on it, and read the rows that it is sent."""
        if address is None:
            return None
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        if url.scheme != "tls" and not (url.scheme == "tcp" and url.hostname in _LOOPBACK):
            raise ValueError("write it as tls://HOST:PORT. Only 127.0.0.1 may use tcp://")
        if url.scheme == "tls" and not all(map(info.data.get, ("dask_ca_file", "dask_cert_file"))):
            raise ValueError("tls:// needs TROTH_DASK_CA_FILE and TROTH_DASK_CERT_FILE")
        if not find_spec("distributed"):
            raise ValueError("it needs the extra troth[dask]")
        return url.geturl()


class Cluster:
    """Maps over a Dask cluster's workers."""

    def __init__(self, client: "Client") -> None:
        self._client: Any = client

    def __call__(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Iterator[_Result]:
        name = f"troth-{uuid4().hex}"
        with _cluster_errors():
            futures = deque(
                self._client.submit(
                    _Task(pickle.dumps(partial(work, item), pickle.HIGHEST_PROTOCOL), _release()),
                    key=(name, at),
                    priority=-at,
                    retries=_RETRIES,
                )
                for at, item in enumerate(items)
            )
            while futures:
                result, error = futures.popleft().result()
                if error:
                    raise error
                yield result


@dataclass(frozen=True, repr=False)
class _Task:
    """Dask logs a failed task and its error, either of which could show users' rows. So the work
    travels as bytes, and only an error that is worth a retry is raised on the cluster."""

    work: bytes
    release: str

    def __call__(self) -> tuple[Any, Exception | None]:
        if self.release != _release():
            raise Unavailable(
                "dask_release_differs",
                f"A Dask worker has Troth {_release()}, and this service {self.release}.",
            )
        try:
            return pickle.loads(self.work)(), None
        except Unavailable:
            raise
        except Exception as error:
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            return None, error


@cache
def _release() -> str:
    return version("troth")


@contextmanager
def open_cluster(settings: ClusterSettings) -> Iterator[Cluster]:
    from distributed import Client, Security

    security = None
    if str(settings.dask_address).startswith("tls://"):
        security = Security(  # type: ignore[no-untyped-call]
            require_encryption=True,
            tls_ca_file=str(settings.dask_ca_file),
            tls_client_cert=str(settings.dask_cert_file),
            tls_client_key=settings.dask_key_file and str(settings.dask_key_file),
        )
    with _cluster_errors():
        client = Client(  # type: ignore[no-untyped-call]
            settings.dask_address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    with client:
        yield Cluster(client)


@contextmanager
def _cluster_errors() -> Iterator[None]:
    """These pass, so the job gets another attempt."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except TrothError:
        raise
    except (KilledWorker, MemoryError) as error:
        raise Unavailable(
            "worker_died", "Dask's workers died on one partition, perhaps for want of memory."
        ) from error
    except (OSError, CancelledError, ClosedClientError) as error:
        raise Unavailable(
            "dask_unavailable", "The Dask scheduler did not answer, or refused the certificate."
        ) from error
