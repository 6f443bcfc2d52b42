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
    """An item of TROTH_TOKENS."""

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
    """An item of TROTH_OIDC_PROVIDERS. Its fields are those of the TROTH_OIDC_ variables."""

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
    """An item of TROTH_WEBHOOKS."""

    name: str = Field(pattern=r"^[a-z0-9-]{1,60}$")
    """Troth keeps the endpoint's progress under this, so its URL and secret can change."""
    url: HttpUrl
    """Redirects are not followed. A failed post is tried again at most a minute later, or as
    `Retry-After` asks, up to an hour."""
    secret: SecretStr | Annotated[list[SecretStr], Field(min_length=1)]
    """`whsec_` and then 24 to 64 random bytes in base64, as from `openssl rand -base64 32`. To
    rotate it, give `[NEW, OLD]` until the receiver has the new one. Both then sign."""
    project: Scope = DEFAULT_PROJECT
    """The project whose verdicts it is sent, or `*` for all."""


class Settings(BaseSettings):
    """What a service reads from its environment. Lists and maps are JSON.

    `troth up` reads the same variables, and supplies the connections, tokens and keys itself.
    """

    # A validation error must not print the secret that it refused.
    model_config = SettingsConfigDict(
        env_prefix="TROTH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: SecretStr
    """postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE. The password may be in PGPASSWORD instead. For
    TLS, add `?sslmode=verify-full&sslrootcert=FILE`, where the file may be `system`.
    `connect_timeout` is 5 unless given, `keepalives*` are ignored, and `channel_binding=require` is
    refused."""
    nats_url: SecretStr
    """nats://USER:PASSWORD@HOST:PORT, or several separated by commas. tls:// requires TLS."""
    nats_ca_file: FilePath | None = None
    """The authority to trust for NATS, in place of the system's. Setting it requires TLS."""
    stream_replicas: int = Field(default=1, ge=1, le=5)
    """For the audit service: copies of the stream on a NATS cluster, when it is created."""
    subscribers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,60}$")],
        Annotated[str, Field(pattern=r"^troth\.events\.\S+$")],
    ] = {}
    """For the audit service: outside durable consumers to create again with a rebuilt stream, such
    as `{"release-bot": "troth.events.verdict.issued.>"}`."""
    blob_url: str
    """file:///FOLDER, s3://BUCKET/PREFIX, gs://... or az://..., the same for every service.
    Credentials come from the provider's usual variables, such as AWS_ACCESS_KEY_ID, AWS_REGION and
    AWS_ENDPOINT."""

    tokens: list[StaticToken] = []
    """Static tokens, hashed: the `tokens` file that `troth token` keeps. A service with neither
    these nor OIDC refuses to start."""
    oidc_issuer: str | None = None
    """The `iss` that a JWT must have. It also needs `exp`, an RSA, ECDSA or EdDSA signature, and a
    `sub` that does not start with `service:`."""
    oidc_audience: str | None = None
    """The `aud` that a JWT must have."""
    oidc_jwks_url: HttpUrl | None = None
    """The provider's keys. They are fetched at start, every few minutes, and when a token names a
    new one. While the provider is down, its last keys serve for a day."""
    oidc_roles_claim: str = "groups"
    """The claim that holds a caller's groups, as a string or a list. Dots lead into a nested one,
    as in `realm_access.roles`."""
    oidc_roles: RoleMap = {}
    """For each group, a role or a role for each project: `{"ml": "author", "risk": {"fraud":
    "steward", "*": "reader"}}`. A bare `admin` holds in all projects, and any other bare role in
    `default`."""
    oidc_providers: list[OidcProvider] = []
    """Further providers, each an OidcProvider."""
    oidc_leeway_seconds: float = Field(default=60, ge=0, le=600)
    """How far a provider's clock may differ."""

    signing_key_file: Path | None = None
    """Required by the audit service: the keys that sign checkpoints, the same on every replica. The
    file is read again every second. `troth audit key new` makes one."""
    timestamp_url: SecretStr | None = None
    """An RFC 3161 authority for the audit service's checkpoints. It may hold USER:PASSWORD@."""
    timestamp_seconds: float = Field(default=15, gt=0, le=600)
    """The least time between an audit replica's requests to that authority. A receipt
    asks at once, and waits for up to 3 seconds."""
    scan_share: float = Field(default=0.02, gt=0, le=1)
    """The share of its time that an audit replica spends checking the ledger in the background."""
    holdout_key: SecretStr | None = None
    """Required by the registry: the key for its hashes of entity keys. It can never change."""
    webhooks: list[Webhook] = []
    """For the verdict service: the endpoints that are sent verdicts, each a Webhook."""

    workers: int = Field(default=1, ge=1)
    """Long jobs that one replica runs at once, each in its own process."""
    partition_rows: int = Field(default=1_000_000, ge=1)
    """About how many events a partition of a new snapshot holds. It changes no result."""
    job_attempts: int = Field(default=5, ge=1)
    """How often a job is tried, in all, through crashes and outages."""
    job_deadline_seconds: float = Field(default=6 * 3600, gt=0)
    """From a job's launch until it fails with `timeout`, time in the queue included."""
    drain_seconds: float = Field(default=20, ge=0)
    """After SIGTERM: the time for requests in flight, and then again for jobs."""
    max_requests: int = Field(default=512, ge=1)
    """Requests in flight. Past that, callers who have many get 503 at once, and a quarter as many
    again are kept for the others. A request with no token does not count while it waits for its
    body."""
    stall_seconds: float = Field(default=20, gt=0)
    """A body that stops for this long, or comes at under 1 kB a second, gets 408."""
    max_upload_bytes: int = Field(default=5 * 10**9, ge=1)
    """The size of one upload."""
    upload_days: float = Field(default=7, gt=0, le=36_500)
    """How long an upload that nothing rests on is kept after its last use."""
    quotas: dict[Scope, Quota] = {}
    """A Quota by project. Each project has those under `*` that it does not set itself."""

    sources: dict[Scope, list[str]] = {}
    """By project or `*`, the prefixes in object storage that stewards may copy from."""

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
