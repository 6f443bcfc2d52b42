"""A Dask scheduler and single-threaded workers, as processes on loopback, over TLS."""

import json
import sys
from contextlib import ExitStack, contextmanager

from tests.deploy.tools import tls_secret, write_files
from tests.stack import Controlled, plain_environment
from troth_stack.process import LOOPBACK, Process, free_port

ONE_THREAD = {"POLARS_MAX_THREADS": "1", "TROTH_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class DaskCluster:
    def __init__(self, folder, stack, environment):
        self._folder, self._stack = folder, stack
        self._variables = plain_environment() | ONE_THREAD | environment
        tls = write_files(folder, tls_secret([LOOPBACK]))
        ca, cert, key = (str(tls / name) for name in ("ca.crt", "tls.crt", "tls.key"))
        self._options = [f"--tls-ca-file={ca}", f"--tls-cert={cert}", f"--tls-key={key}"]
        self._options += [f"--host={LOOPBACK}", "--protocol=tls", "--no-dashboard"]
        # Dask serves its health and metrics over HTTP even with no dashboard.
        self._options += [f"--dashboard-address={LOOPBACK}:0"]
        self.port, self.workers = free_port(), []
        self.environment = {
            "TROTH_DASK_ADDRESS": f"tls://{LOOPBACK}:{self.port}",
            "TROTH_DASK_CA_FILE": ca,
            "TROTH_DASK_CERT_FILE": cert,
            "TROTH_DASK_KEY_FILE": key,
        }

    def start(self, name, arguments, ready):
        log = self._folder / f"{name}.log"
        command = [sys.executable, "-m", "dask", *arguments, *self._options]
        settings = {"DASK_TEMPORARY_DIRECTORY": str(self._folder)}
        settings["DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES"] = json.dumps([])
        process = Process(
            name,
            command,
            log,
            lambda: log.exists() and ready in log.read_text(),
            environment=self._variables | settings,
        )
        started = Controlled(process)
        self._stack.callback(started.kill)
        started.start(wait=False)
        return started

    def add_worker(self):
        address = self.environment["TROTH_DASK_ADDRESS"]
        arguments = ["worker", address, "--nthreads=1", "--no-nanny"]
        self.workers.append(self.start(f"worker-{len(self.workers)}", arguments, "Registered to"))
        return self.workers[-1]


@contextmanager
def dask_cluster(folder, workers, environment=None):
    """Its `environment` points a service at it. The one that is given is for its workers."""
    with ExitStack() as stack:
        cluster = DaskCluster(folder, stack, environment or {})
        scheduler = cluster.start(
            "scheduler", ["scheduler", f"--port={cluster.port}"], "Scheduler at"
        )
        for started in [scheduler, *(cluster.add_worker() for _ in range(workers))]:
            started.process.wait_ready()
        yield cluster
