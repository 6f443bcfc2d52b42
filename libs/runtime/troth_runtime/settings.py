"""A service's configuration, from `TROTH_*` variables. Lists and maps are given as JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from troth_contracts.errors import InvalidArgument

Role = Literal["reader", "author", "steward", "admin"]


class StaticToken(BaseModel):
    subject: str = Field(min_length=1, max_length=200)
    role: Role
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class Webhook(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9-]{1,60}$")
    url: HttpUrl
    secret: SecretStr


class Settings(BaseSettings):
    # A validation error must not print the secret that it refused.
    model_config = SettingsConfigDict(
        env_prefix="TROTH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: SecretStr
    """postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE, with libpq's `sslmode` and `sslrootcert`."""
    nats_url: SecretStr
    """nats://USER:PASSWORD@HOST:PORT, or several separated by commas."""
    nats_ca_file: Path | None = None
    stream_replicas: int = Field(default=1, ge=1, le=5)
    """Copies of the stream, on a NATS cluster."""
    subscribers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,60}$")],
        Annotated[str, Field(pattern=r"^troth\.events\.\S+$")],
    ] = {}
    """Outside durable consumers, name to filter subject, that come back with a rebuilt stream."""
    blob_url: str
    """file:///FOLDER, s3://BUCKET/PREFIX, gs://... or az://..."""

    tokens: list[StaticToken] = []
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_jwks_url: HttpUrl | None = None
    oidc_roles_claim: str = "groups"
    oidc_roles: dict[str, Role] = {}
    """A value of the roles claim, to the role that it grants."""

    signing_key_file: Path | None = None
    """The audit service's keys for checkpoints. They are kept outside the database."""
    holdout_key: SecretStr | None = None
    """Keys the registry's hashes of entity keys. It can never change for one ledger."""
    webhooks: list[Webhook] = []

    workers: int = Field(default=1, ge=1)
    job_attempts: int = Field(default=5, ge=1)
    job_deadline_seconds: float = Field(default=6 * 3600, gt=0)
    drain_seconds: float = Field(default=20, ge=0)
    max_requests: int = Field(default=512, ge=1)
    max_upload_bytes: int = Field(default=5 * 10**9, ge=1)


@contextmanager
def naming_variables() -> Iterator[None]:
    """Restate a settings error by the variable that caused it, without quoting its value."""
    try:
        yield
    except ValidationError as error:
        problems = [f"TROTH_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
        raise InvalidArgument("invalid_setting", f"{'; '.join(problems)}.") from None
    except SettingsError as error:
        raise InvalidArgument("invalid_setting", f"{error}. Give lists and maps as JSON.") from None
