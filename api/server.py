"""The app under uvicorn, with what a person at the terminal needs to be told."""

from socket import socket

import uvicorn

from api.app import create_app
from api.auth import key_file, keys_of
from service.settings import Settings

# Inside the ten seconds that Docker allows between SIGTERM and SIGKILL.
_DRAIN_SECONDS = 5
# Longer than load balancers keep an idle connection, or they would reuse one as it closes.
_KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            host, port = self.servers[0].sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            print(f"Nearkin is serving at {url} (API reference: {url}/docs)", flush=True)


def run_server(settings: Settings) -> None:
    if (path := key_file(settings)) is not None:
        if path.exists():
            print(f"Requests need the API key in {path}.", flush=True)
        else:
            print(
                f"Other machines can reach {settings.host}, so requests need a key. "
                f"This one is kept in {path}:\n  Authorization: Bearer {keys_of(settings)[0]}",
                flush=True,
            )
    config = uvicorn.Config(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(config)
    server.run()
    if not server.started:
        raise SystemExit(1)
