"""The faults. Each is a context manager that breaks something, and on exit lets it recover."""

import asyncio
import os
import signal
from contextlib import contextmanager, suppress

import nats
import psutil

from tests.stack import answers, eventually
from troth_contracts.errors import Unavailable
from troth_contracts.topology import (
    ACCESS_SUBJECT,
    READ_SUBJECT,
    SERVICES,
    STREAM,
    append_subject,
    inbox_prefix,
)

GARBAGE = [b"", b"{", b"null", b"[1, 2]", b'{"sequence": "1"}', bytes(range(256))]
WRITABLE = {
    append_subject("evaluation"): "evaluation",
    READ_SUBJECT: "verdict",
    ACCESS_SUBJECT: "evaluation",
    "troth.events.verdict.issued.confirmatory.pass.garbage": "audit",
    "troth.events.evaluation.requested.garbage": "audit",
}


def pick(fleet, rng, name):
    if name in ("nats", "postgres"):
        return getattr(fleet.servers, name)
    ready = [replica for replica in fleet.replicas[name] if answers(f"{replica.url}/healthz")]
    if not ready:
        fleet.replicas[name][0].process.wait_ready()
    return rng.choice(ready or fleet.replicas[name][:1])


@contextmanager
def kill(fleet, rng, name):
    victim = pick(fleet, rng, name)
    victim.kill()
    yield

    def started():
        # PostgreSQL refuses to start until the last of its old backends has let go of its memory.
        with suppress(Unavailable):
            victim.start(wait=name not in SERVICES)
            return True

    eventually(started)


@contextmanager
def pause(fleet, rng, name):
    victim = pick(fleet, rng, name)
    victim.pause()
    yield
    victim.resume()


@contextmanager
def step_the_clock_back(fleet, rng, name):
    os.kill(pick(fleet, rng, name).pid, signal.SIGUSR1)
    yield


@contextmanager
def fail_blob_writes(fleet, rng, name):
    """As on a full disk: the processes can read every file, and make none longer."""
    parent = psutil.Process(pick(fleet, rng, name).pid)

    def limit(size):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    limit(0)
    yield
    limit(psutil.RLIM_INFINITY)


def as_user(fleet, user, action):
    async def act():
        url, inbox = fleet.servers.nats_url(user), inbox_prefix(user)
        async with await nats.connect(url, inbox_prefix=inbox) as connection:
            await action(connection)

    asyncio.run(act())


@contextmanager
def delete_the_stream(fleet, rng, name):
    with suppress(nats.js.errors.NotFoundError):  # It has not come back from the last time yet.
        as_user(fleet, "audit", lambda connection: connection.jsm().delete_stream(STREAM))
    yield


@contextmanager
def send_malformed(fleet, rng, subject):
    user, body = WRITABLE[subject], rng.choice(GARBAGE)
    as_user(fleet, user, lambda nc: nc.publish(subject, body, reply=nc.new_inbox()))
    yield


EVERY_FAULT = [
    *((fault, name) for fault in (kill, pause) for name in (*SERVICES, "nats", "postgres")),
    (step_the_clock_back, "audit"),
    (step_the_clock_back, "evaluation"),
    *((fail_blob_writes, name) for name in ("protocol-registry", "evaluation", "verdict")),
    (delete_the_stream, "nats"),
    *((send_malformed, subject) for subject in WRITABLE),
]
