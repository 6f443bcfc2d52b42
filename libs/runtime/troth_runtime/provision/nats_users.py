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
    STREAM,
    append_subject,
    inbox_prefix,
)
from troth_runtime.provision.secret_folder import NATS_USERS, SecretFolder

_LOOK_UP = ["$JS.API.INFO", "$JS.API.STREAM.NAMES", f"$JS.API.STREAM.INFO.{STREAM}"]


def _using(consumer: str) -> list[str]:
    return [
        f"$JS.API.CONSUMER.INFO.{STREAM}.{consumer}",
        f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{consumer}",
        f"$JS.ACK.{STREAM}.{consumer}.>",
        f"$JS.ACK.*.*.{STREAM}.{consumer}.>",  # Newer servers put a domain and an account first.
    ]


def _managing(consumer: str) -> list[str]:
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
            publish += _using(consumer.name)
    if service in ACCESS_CALLERS:
        publish.append(ACCESS_SUBJECT)
    if service == "protocol-registry":
        subscribe.append(ACCESS_SUBJECT)
        publish += [f"{inbox_prefix(caller)}.>" for caller in ACCESS_CALLERS]
    if service == "audit":
        subscribe += [append_subject("*"), READ_SUBJECT]
        publish += [EVENTS, "$JS.API.>", *(f"{inbox_prefix(caller)}.>" for caller in SERVICES)]
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def _subscriber_permissions() -> dict[str, Any]:
    unnamed = f"$JS.API.CONSUMER.CREATE.{STREAM}"
    allow = [*_LOOK_UP, unnamed, *_managing("*"), *_using("*"), "$JS.FC.>"]
    deny = [subject for c in CONSUMERS for subject in _managing(c.name) + _using(c.name)]
    return {"publish": {"allow": allow, "deny": deny}, "subscribe": {"allow": ["_INBOX.>", EVENTS]}}


def users_config(secrets: SecretFolder) -> str:
    """For `include` in a server's configuration, or as the whole of it. It holds the passwords."""
    users = [
        {
            "user": user,
            "password": _password(secrets, user),
            "permissions": _service_permissions(user)
            if user in SERVICES
            else _subscriber_permissions(),
        }
        for user in NATS_USERS
    ]
    return (
        f"accounts: {json.dumps({'TROTH': {'jetstream': 'enabled', 'users': users}}, indent=2)}\n"
    )


def _password(secrets: SecretFolder, user: str) -> str:
    password = secrets.read(f"nats-{user}")
    if not re.fullmatch(r"[A-Za-z0-9._~-]+", password):
        raise InvalidArgument(
            "unusable_password",
            f"The secret nats-{user} goes into a URL. Use only letters, digits and . _ ~ -",
        )
    return password
