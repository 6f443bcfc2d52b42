"""A service's configuration, from `TROTH_*` variables. Lists and maps are given as JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from troth_contracts.base import DEFAULT_PROJECT, Name, ProjectName
from troth_contracts.errors import InvalidArgument
from troth_contracts.locations import Location
from troth_contracts.topology import CONSUMERS
from troth_domain.commands import Role
from troth_domain.quotas import Quota

Scope = ProjectName | Literal["*"]
"""Where a role is held: in one project, or in all."""


class StaticToken(BaseModel):
    subject: Name
    role: Role
    project: Scope | None = Field(default=None, exclude_if=lambda project: project is None)
    """Without one, an admin is installation-wide, and any other role is the default project's."""
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")

    @field_validator("subject")
    @classmethod
    def _not_a_service(cls, subject: str) -> str:
        if subject.startswith("service:"):
            raise ValueError("`service:` marks the services' own events. Choose another subject")
        return subject


RoleMap = dict[str, Role | Annotated[dict[Scope, Role], Field(min_length=1)]]
"""A value of the roles claim, to the role that it grants, or to a role for each project."""


class OidcProvider(BaseModel, extra="forbid"):
    name: str = Field(pattern=r"^[a-z0-9-]{1,30}$")
    """Its users' events have the actor NAME:SUB."""
    issuer: str = Field(min_length=1)
    audience: str = Field(min_length=1)
    jwks_url: HttpUrl
    roles_claim: str = "groups"
    roles: RoleMap = Field(min_length=1)

    @field_validator("name")
    @classmethod
    def _not_service(cls, name: str) -> str:
        if name == "service":
            raise ValueError("`service:` marks the services' own events. Choose another name")
        return name


class Webhook(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9-]{1,60}$")
    url: HttpUrl
    secret: SecretStr | Annotated[list[SecretStr], Field(min_length=1)]
    """Each of several signs every delivery, so that a receiver can change from one to another."""
    project: Scope = DEFAULT_PROJECT
    """Whose verdicts it is sent."""


class Settings(BaseSettings):
    # A validation error must not print the secret that it refused.
    model_config = SettingsConfigDict(
        env_prefix="TROTH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: SecretStr
    """postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE, with libpq's `sslmode` and `sslrootcert`."""
    nats_url: SecretStr
    """nats://USER:PASSWORD@HOST:PORT, or several separated by commas."""
    nats_ca_file: FilePath | None = None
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
    oidc_roles: RoleMap = {}
    oidc_providers: list[OidcProvider] = []
    """Providers beside the one above."""
    oidc_leeway_seconds: float = Field(default=60, ge=0, le=600)

    signing_key_file: Path | None = None
    """The audit service's keys for checkpoints. They are kept outside the database."""
    timestamp_url: SecretStr | None = None
    """An RFC 3161 authority for the audit service's checkpoints. It may hold USER:PASSWORD@."""
    timestamp_seconds: float = Field(default=15, gt=0, le=600)
    scan_share: float = Field(default=0.02, gt=0, le=1)
    """Of its time that an audit replica spends checking the ledger in the background."""
    holdout_key: SecretStr | None = None
    """Keys the registry's hashes of entity keys. It can never change for one ledger."""
    webhooks: list[Webhook] = []

    workers: int = Field(default=1, ge=1)
    partition_rows: int = Field(default=1_000_000, ge=1)
    """About how many events a partition of a new snapshot holds. It changes no result."""
    job_attempts: int = Field(default=5, ge=1)
    job_deadline_seconds: float = Field(default=6 * 3600, gt=0)
    drain_seconds: float = Field(default=20, ge=0)
    max_requests: int = Field(default=512, ge=1)
    stall_seconds: float = Field(default=20, gt=0)
    max_upload_bytes: int = Field(default=5 * 10**9, ge=1)
    upload_days: float = Field(default=7, gt=0, le=36_500)
    """How long an upload that nothing rests on is kept after its last use."""
    quotas: dict[Scope, Quota] = {}
    """By project. Each project has those under `*` that it does not set itself."""

    sources: dict[Scope, list[str]] = {}
    """By project, the prefixes in object storage that stewards may copy from."""

    def sources_of(self, project: str) -> list[Location]:
        return [Location.of(url) for scope in (project, "*") for url in self.sources.get(scope, ())]

    def quota_of(self, project: str) -> Quota:
        own = self.quotas.get(project, Quota()).model_dump(exclude_unset=True)
        return self.quotas.get("*", Quota()).model_copy(update=own)

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("write it as postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE")
        return url

    @field_validator("nats_url")
    @classmethod
    def _is_nats(cls, urls: SecretStr) -> SecretStr:
        each = [url.strip() for url in urls.get_secret_value().split(",")]
        if not all(url.startswith(("nats://", "tls://")) for url in each):
            raise ValueError("write it as nats://USER:PASSWORD@HOST:PORT, or with tls://")
        return SecretStr(",".join(each))

    @field_validator("timestamp_url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            return url and SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValidationError:
            raise ValueError("write it as https://HOST/PATH, or with http://") from None

    @field_validator("blob_url")
    @classmethod
    def _is_durable(cls, url: str) -> str:
        remote = urlsplit(url).scheme in ("s3", "gs", "az", "abfs", "abfss", "https")
        if not (remote or url.startswith("file:///")):
            raise ValueError("write it as file:///FOLDER, s3://BUCKET/PREFIX, gs://... or az://...")
        return url

    @field_validator("sources")
    @classmethod
    def _are_prefixes(cls, sources: dict[str, list[str]]) -> dict[str, list[str]]:
        try:
            return {scope: [str(Location.of(it)) for it in urls] for scope, urls in sources.items()}
        except InvalidArgument as refusal:
            raise ValueError(refusal.detail.removesuffix(".")) from None

    @field_validator("subscribers")
    @classmethod
    def _are_not_job_consumers(cls, subscribers: dict[str, str]) -> dict[str, str]:
        if taken := subscribers.keys() & {consumer.name for consumer in CONSUMERS}:
            raise ValueError(f"the services use {', '.join(sorted(taken))}. Choose another name")
        return subscribers


@contextmanager
def naming_variables() -> Iterator[None]:
    """Restate a settings error by the variable that caused it, without quoting its value."""
    try:
        yield
    except ValidationError as error:
        problems = "; ".join(
            f"TROTH_{'.'.join(map(str, e['loc'])).upper()}: {e['msg']}" for e in error.errors()
        )
        raise InvalidArgument("invalid_setting", f"{problems}.") from None
    except SettingsError as error:
        raise InvalidArgument("invalid_setting", f"{error}. Give lists and maps as JSON.") from None
