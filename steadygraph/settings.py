"""How one installation is set up. Each field is the variable STEADYGRAPH_<FIELD>."""

import base64
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from steadygraph.config.upload import Limits
from steadygraph.errors import InvalidInputError

PREFIX = "STEADYGRAPH_"
_NAMED_KEY = re.compile(r"(\w[\w.@' -]{0,63}):\s*(\S.{7,})")


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings, Limits):
    """docs/operations.md describes every field. Those that may hold a secret are never shown."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("steadygraph-data")
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, repr=False)
    s3_endpoint_url: str | None = None
    s3_region: str | None = None
    s3_access_key: str | None = Field(None, repr=False)
    s3_secret_key: str | None = Field(None, repr=False)
    cache_bytes: int = Field(20 * 2**30, gt=0)

    api_keys: CommaSeparated = Field((), repr=False)
    read_keys: CommaSeparated = Field((), repr=False)
    allow_open_access: bool = False
    allowed_hosts: CommaSeparated = ()
    cors_origins: CommaSeparated = ()

    text_models: CommaSeparated = ()

    webhook_hosts: CommaSeparated = ()
    webhook_secret: CommaSeparated = Field((), repr=False)
    retention_days: float | None = Field(None, gt=0, allow_inf_nan=False)

    lease_seconds: Seconds = 20.0
    stall_seconds: Seconds = 900.0
    time_limit_seconds: Seconds = 86_400.0
    checkpoint_seconds: Seconds = 20.0
    orphan_seconds: Seconds = 3_600.0
    max_queued_jobs: int = Field(1_000, gt=0)
    replica_host: str | None = None
    upload_idle_seconds: Seconds = 60.0
    threads: int | None = Field(None, gt=0)
    block_cells: int = Field(2**25, gt=0)

    online_max_nodes: int = Field(1_000, gt=0)
    online_max_edges: int = Field(100_000, gt=0)
    online_queue: int = Field(32, ge=0)
    stream_queue: int = Field(256, gt=0)
    stream_snapshot_events: int = Field(50_000, gt=0)
    predictor_cache_bytes: int = Field(2 * 2**30, gt=0)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "text", "json"] = "auto"

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """The environment's settings under `overrides`, of which a None counts as not given."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{PREFIX}{first['loc'][0]}".upper() if first["loc"] else "A setting"
            cause = first["msg"].removeprefix("Value error, ")
            raise InvalidInputError(f"{where} is wrong: {cause}.", code="invalid_setting") from None

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def keys(self) -> list[str]:
        return list(key_names([*self.api_keys, *self.read_keys]))

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys)

    def environment(self) -> dict[str, str]:
        """This process's environment, changed so that a child arrives at the same settings."""
        variables = {k: v for k, v in os.environ.items() if not k.upper().startswith(PREFIX)}
        for name, value in self.model_dump(exclude_none=True).items():
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            variables[f"{PREFIX}{name.upper()}"] = text
        return variables

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        _check_scheme(url, ("sqlite", "postgresql", "postgres", "postgresql+psycopg"))
        return url

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str | None) -> str | None:
        _check_scheme(url, ("redis", "rediss"))
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str | None) -> str | None:
        if url is not None and "://" in url:
            _check_scheme(url, ("file", "s3"))
        return url

    @field_validator("webhook_hosts")
    @classmethod
    def _bare_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if any(mark in host for host in hosts for mark in "/*@"):
            raise ValueError("list each as HOST or HOST:PORT, without a scheme, path or wildcard")
        return hosts

    @field_validator("webhook_secret")
    @classmethod
    def _readable_keys(cls, secrets: tuple[str, ...]) -> tuple[str, ...]:
        if not all(24 <= len(webhook_key(secret)) <= 64 for secret in secrets):
            raise ValueError(
                "it takes 24 to 64 bytes in base64, as from: echo whsec_$(openssl rand -base64 32)"
            )
        return secrets

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.s3_access_key is None) != (self.s3_secret_key is None):
            raise ValueError(
                f"set both {PREFIX}S3_ACCESS_KEY and {PREFIX}S3_SECRET_KEY, or neither"
            )
        if self.webhook_hosts and not self.webhook_secret:
            raise ValueError(f"{PREFIX}WEBHOOK_HOSTS needs {PREFIX}WEBHOOK_SECRET, to sign with")
        return self


def key_names(entries: Iterable[str]) -> dict[str, str | None]:
    """Each key that these entries grant, with its name if it is listed as `NAME:KEY`."""
    names: dict[str, str | None] = dict.fromkeys(entries)
    for named in filter(None, map(_NAMED_KEY.fullmatch, list(names))):
        names[named[0]] = names[named[2]] = named[1].strip()
    return names


def webhook_key(secret: str) -> bytes:
    """The bytes behind `whsec_` and base64; none if it is not that."""
    text = secret.removeprefix("whsec_")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""


def _check_scheme(url: str | None, schemes: tuple[str, ...]) -> None:
    starts = tuple(f"{scheme}://" for scheme in schemes)
    if url is None:
        return
    if not url.startswith(starts):
        raise ValueError(f"it must start with {' or '.join(starts)}")
    try:
        _ = urlsplit(url).port
    except ValueError:  # Its own message would quote a part of the password.
        raise ValueError("its host or port is malformed; percent-encode any password") from None
