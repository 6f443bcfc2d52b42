"""The NATS users and what each may say, as a fragment of nats-server's configuration."""

import json
import re
from typing import Any

from troth_contracts.errors import InvalidArgument
from troth_contracts.topology import (
    ACCESS_CALLERS,
    ACCESS_SUBJECT,
    CONSUMERS,
    EVENTS,
    READ_SUBJECT,
    SERVICES,
    STATUS_SUBJECT,
    STREAM,
    append_subject,
    inbox_prefix,
)
from troth_stack.provision.secret_folder import SecretFolder

_SUBSCRIBERS = "TROTH_SUBSCRIBERS"
_LOOK_UP = ["$JS.API.INFO", "$JS.API.STREAM.NAMES", f"$JS.API.STREAM.INFO.{STREAM}"]


def _consume_subjects(consumer: str) -> list[str]:
    return [
        f"$JS.API.CONSUMER.INFO.{STREAM}.{consumer}",
        f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{consumer}",
        f"$JS.ACK.{STREAM}.{consumer}.>",
        f"$JS.ACK.*.*.{STREAM}.{consumer}.>",  # Newer servers put a domain and an account first.
    ]


def _manage_subjects(consumer: str) -> list[str]:
    return [
        f"$JS.API.CONSUMER.CREATE.{STREAM}.{consumer}",
        f"$JS.API.CONSUMER.CREATE.{STREAM}.{consumer}.>",
        f"$JS.API.CONSUMER.DURABLE.CREATE.{STREAM}.{consumer}",
        f"$JS.API.CONSUMER.DELETE.{STREAM}.{consumer}",
    ]


def _service_permissions(service: str) -> dict[str, Any]:
    publish = [append_subject(service), READ_SUBJECT, *_LOOK_UP]
    subscribe = [f"{inbox_prefix(service)}.>", EVENTS]
    for consumer in CONSUMERS:
        if consumer.service == service:
            publish += _consume_subjects(consumer.name)
    if service in ACCESS_CALLERS:
        publish.append(ACCESS_SUBJECT)
    if service == "protocol-registry":
        subscribe += [ACCESS_SUBJECT, STATUS_SUBJECT]
        publish += [f"{inbox_prefix(caller)}.>" for caller in (*ACCESS_CALLERS, "audit")]
    if service == "audit":
        subscribe += [append_subject("*"), READ_SUBJECT]
        publish.append(STATUS_SUBJECT)
        publish += [EVENTS, "$JS.API.>", *(f"{inbox_prefix(caller)}.>" for caller in SERVICES)]
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def _subscriber_permissions() -> dict[str, Any]:
    unnamed = f"$JS.API.CONSUMER.CREATE.{STREAM}"
    allow = [*_LOOK_UP, unnamed, *_manage_subjects("*"), *_consume_subjects("*"), "$JS.FC.>"]
    deny = [
        subject
        for c in CONSUMERS
        for subject in _manage_subjects(c.name) + _consume_subjects(c.name)
    ]
    return {"publish": {"allow": allow, "deny": deny}, "subscribe": {"allow": ["_INBOX.>", EVENTS]}}


def users_config(secrets: SecretFolder) -> str:
    """For `include` in a server's configuration, or as the whole of it. It holds the passwords.

    Permissions do not cover the reply subject of a request. So subscribers have an account of
    their own, where a reply that is addressed to an event's subject cannot reach the stream.
    """

    def user(name: str, permissions: dict[str, Any]) -> dict[str, Any]:
        return {"user": name, "password": _password(secrets, name), "permissions": permissions}

    requests, deliveries = ["$JS.API.>", "$JS.ACK.>", "$JS.FC.>"], ["_INBOX.>", EVENTS]
    accounts = {
        "TROTH": {
            "jetstream": "enabled",
            "users": [user(name, _service_permissions(name)) for name in SERVICES],
            "exports": [
                {"service": subject, "response_type": "stream", "accounts": [_SUBSCRIBERS]}
                for subject in requests
            ]
            + [{"stream": subject, "accounts": [_SUBSCRIBERS]} for subject in deliveries],
        },
        _SUBSCRIBERS: {
            "users": [user("subscriber", _subscriber_permissions())],
            "imports": [
                {kind: {"account": "TROTH", "subject": subject}}
                for kind, subjects in (("service", requests), ("stream", deliveries))
                for subject in subjects
            ],
        },
    }
    return f"accounts: {json.dumps(accounts, indent=2, separators=(',', ': '))}\n"


def _password(secrets: SecretFolder, user: str) -> str:
    password = secrets.read(f"nats-{user}")
    if not re.fullmatch(r"[A-Za-z0-9._~-]+", password):
        raise InvalidArgument(
            "unusable_password",
            f"The secret nats-{user} goes into a URL. Use only letters, digits and . _ ~ -",
        )
    return password
