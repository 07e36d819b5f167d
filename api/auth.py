"""Who may call: the holder of a key or, on a loopback server without keys, this machine alone."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import problem
from service.core.settings import Settings
from service.storage.accounts import LOCAL, digest, owners_by_key

PROTECTED = ("/v1/", "/metrics")
"""The paths that need a key. The probes, the page and the docs hold nobody's data."""

_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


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
    if settings.api_keys or settings.accounts or is_loopback(settings.host):
        return None
    return settings.data_dir / "api-key"


def keys_of(settings: Settings) -> dict[str, str]:
    """The owner for each configured key, or else for the server's own key if it needs one."""
    path = key_file(settings)
    if path is None:
        return owners_by_key(settings)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # The draft has mode 0600. Linking it lets only one of several replicas win, whole.
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(f"nk_{secrets.token_urlsafe(32)}", file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    key = path.read_text().strip()
    return {key: digest(key)}


class Guard:
    def __init__(self, app: ASGIApp, owners: Mapping[str, str], origins: list[str]) -> None:
        self.app, self.origins = app, origins
        # Looking up a digest takes a time that says nothing about the keys.
        self.owners = {digest(key): owner for key, owner in owners.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            check = self._check_key if self.owners else self._check_local
            refusal = check(scope, Headers(scope=scope))
        await (refusal or self.app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: Headers) -> Response | None:
        if not scope["path"].removeprefix(scope.get("root_path", "")).startswith(PROTECTED):
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            return problem(401, "This server needs a key: send `Authorization: Bearer KEY`.")
        sent = key.strip().encode("latin-1").decode(errors="replace")
        if (found := self.owners.get(digest(sent))) is None:
            return problem(401, "The key in `Authorization` is not one of this server's.")
        scope["nearkin.owner"] = found
        return None

    def _check_local(self, scope: Scope, headers: Headers) -> Response | None:
        """Keep out web pages: Host gives away DNS rebinding, and Origin a cross-site request."""
        # A proxy makes any caller look local. nginx may add no header, but then speaks HTTP/1.0.
        if scope["http_version"] == "1.0" or any(n.startswith(_PROXY_HEADERS) for n in headers):
            return problem(
                403,
                "Without keys this server answers only direct calls, and this one shows a proxy "
                "(by a forwarding header, or HTTP/1.0). Set NEARKIN_API_KEYS.",
            )
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            return problem(
                403,
                "Without keys this server answers only to localhost, and `Host` names another. "
                "Call it as localhost, or set NEARKIN_API_KEYS.",
            )
        origin = headers.get("origin", f"http://{host}").lower()
        if origin.partition("://")[2] != host and origin not in self.origins:
            return problem(
                403,
                "Without keys this server answers only its own page, and `Origin` names another "
                "site. To allow that site, list it in NEARKIN_ALLOWED_ORIGINS.",
            )
        scope["nearkin.owner"] = LOCAL
        return None
