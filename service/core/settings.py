"""Everything an operator can set. Each field is also a `NEARKIN_*` environment variable."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.limits import Limits, Seconds

Key = Annotated[str, Field(pattern=r"^\S+$")]
Source = Annotated[str, Field(pattern=r"^(s3://[^/]|file:///|/)")]
Origin = Annotated[str, Field(pattern=r"^https?://[^/*\s]+$"), AfterValidator(str.lower)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="NEARKIN_",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """The port to listen on."""
    data_dir: Path = Path("nearkin-data")
    """The folder for all state that has no URL of its own."""
    api_keys: Annotated[list[str], NoDecode] = Field([], repr=False)
    """The accepted keys, comma-separated. Each sees only its own datasets, models and jobs."""
    accounts: Annotated[dict[str, list[Key]], NoDecode] = Field({}, repr=False)
    """Keys that share their data, as JSON: {"team": ["old-key", "new-key"]}."""
    allowed_origins: Annotated[list[Origin], NoDecode] = []
    """The sites whose pages may call the API from a browser, comma-separated."""
    root_path: Annotated[str, Field(pattern=r"^(/[\w.~-]+)*$")] = ""
    """The path prefix under which a proxy serves the API, such as /nearkin."""
    idle_timeout_seconds: Seconds = 75
    """How long a connection may make no progress, unless it waits for its answer."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages to log."""

    workers: NonNegativeInt | None = None
    """How many heavy requests to compute at once: by default one per core (2 to 8) for `serve`,
    and one for `worker`. With 0, `serve` runs heavy work without Dask."""
    scheduler: Annotated[str, Field(pattern=r"^((tls|tcp)://)?[^/]+:\d+$")] | None = None
    """The `host:port` of a `nearkin scheduler`, in place of workers of the server's own."""
    cluster_secret: Annotated[str, Field(min_length=16)] | None = Field(None, repr=False)
    """What the API, scheduler and workers know each other by; by default a key that the scheduler
    leaves in the shared storage."""
    database_url: Annotated[str, Field(pattern=r"^postgres")] | None = Field(None, repr=False)
    """A PostgreSQL URL for jobs, in place of SQLite in the data folder."""
    storage_url: str | None = None
    """An `s3://bucket/prefix` URL or a shared folder, in place of the data folder."""
    sources: Annotated[list[Source], NoDecode] = []
    """The `s3://bucket/prefix` URLs and folders whose files any caller may take in as a dataset,
    comma-separated."""

    max_wait_seconds: Seconds = 120
    """How long a synchronous request may wait for a free worker."""
    max_pending_requests: PositiveInt = 128
    """How many heavy synchronous requests one API process holds at once."""
    max_pending_jobs: PositiveInt = 256
    """How many jobs may be queued or running at once."""
    result_ttl_seconds: Seconds = 24 * 3600
    """How long a finished job and its result are kept."""

    @model_validator(mode="before")
    @classmethod
    def _without_service_link(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Kubernetes sets NEARKIN_PORT=tcp://… in every pod beside a Service named nearkin."""
        is_link = str(given.get("port")).startswith("tcp://")
        return {name: value for name, value in given.items() if not (is_link and name == "port")}

    @field_validator("accounts", mode="before")
    @classmethod
    def _parse(cls, accounts: Any) -> Any:
        return json.loads(accounts) if isinstance(accounts, str) else accounts

    @field_validator("accounts")
    @classmethod
    def _distinct(cls, accounts: dict[str, list[str]]) -> dict[str, list[str]]:
        keys = [key for own in accounts.values() for key in set(own)]
        if not all(accounts.values()) or len(set(keys)) < len(keys):
            raise ValueError("each account needs a key, and a key can be in only one account")
        return accounts

    @field_validator("api_keys", "allowed_origins", mode="before")
    @classmethod
    def _split(cls, keys: Any) -> Any:
        return keys.replace(",", " ").split() if isinstance(keys, str) else keys

    @field_validator("sources", mode="before")
    @classmethod
    def _split_at_commas(cls, sources: Any) -> Any:
        """A folder's name may have spaces."""
        is_text = isinstance(sources, str)
        return list(filter(None, map(str.strip, sources.split(",")))) if is_text else sources

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower(cls, level: Any) -> str:
        return str(level).lower()

    @property
    def has_several_owners(self) -> bool:
        return len(set(self.api_keys).difference(*self.accounts.values())) + len(self.accounts) > 1

    @property
    def limits(self) -> Limits:
        """The limits alone, which can travel to a worker without any secret."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    @property
    def storage(self) -> str:
        return self.storage_url or str(self.data_dir.resolve() / "storage")

    @property
    def database_file(self) -> Path:
        """Where jobs are recorded when there is no `database_url`."""
        return self.data_dir.resolve() / "jobs.sqlite"
