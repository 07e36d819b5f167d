"""Serving under a proxy's path prefix."""

from starlette.types import ASGIApp, Receive, Scope, Send


class UnderPrefix:
    """Some proxies strip the prefix and some pass it on. The app always sees it, as ASGI asks."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app, self.prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self.prefix
            if not f"{scope['path']}/".startswith(f"{self.prefix}/"):
                scope["path"] = self.prefix + scope["path"]
        await self.app(scope, receive, send)
