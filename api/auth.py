"""Who may call: the holder of a key or, on a loopback server without keys, this machine alone."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import problem
from service.core.settings import Settings

PROTECTED = ("/v1/", "/metrics")
"""The paths that need a key. The probes, the page and the docs hold nobody's data."""


def owner(request: Request) -> str:
    """Whose datasets, models and jobs the request may see."""
    return str(request.scope["nearkin.owner"])


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def key_file(settings: Settings) -> Path | None:
    """Where a server that strangers can reach keeps its own key, when it was given none."""
    if settings.api_keys or is_loopback(settings.host):
        return None
    return settings.data_dir / "api-key"


def keys_of(settings: Settings) -> list[str]:
    """The configured keys, or else the server's own if it needs one, made on first use."""
    path = key_file(settings)
    if path is None:
        return list(settings.api_keys)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # The draft has mode 0600. Linking it lets only one of several replicas win, whole.
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(f"nk_{secrets.token_urlsafe(32)}", file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return [path.read_text().strip()]


class Guard:
    def __init__(self, app: ASGIApp, keys: Iterable[str]) -> None:
        self.app = app
        self.digests = [sha256(key.encode()).hexdigest() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            check = self._check_key if self.digests else self._check_local
            refusal = check(scope, Headers(scope=scope))
        await (refusal or self.app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: Headers) -> Response | None:
        if not scope["path"].removeprefix(scope.get("root_path", "")).startswith(PROTECTED):
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            return problem(401, "This server needs a key: send `Authorization: Bearer KEY`.")
        digest = sha256(key.strip().encode("latin-1")).hexdigest()
        if not sum(secrets.compare_digest(digest, known) for known in self.digests):
            return problem(401, "The key in `Authorization` is not one of this server's.")
        scope["nearkin.owner"] = digest[:32]
        return None

    def _check_local(self, scope: Scope, headers: Headers) -> Response | None:
        """Keep out web pages: Host gives away DNS rebinding, and Origin a cross-site request."""
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            return problem(
                403,
                "Without keys this server answers only to localhost, and `Host` names another. "
                "Call it as localhost, or set NEARKIN_API_KEYS.",
            )
        origin = headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host:
            return problem(
                403,
                "Without keys this server answers only its own page, and `Origin` names another "
                "site. Set NEARKIN_API_KEYS.",
            )
        scope["nearkin.owner"] = "local"
        return None
