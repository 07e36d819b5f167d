"""What the API runs its work on."""

import asyncio
from typing import Self

from service import worker
from service.context import Host
from service.messages import Reply, Submission
from service.settings import Settings
from service.storage.library import Library


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.library = Library(settings.storage)
        self._limits = settings.limits

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def run(self, submission: Submission) -> Reply:
        return await asyncio.to_thread(
            lambda: worker.plan(submission, self.library, self._limits, Host()).run()
        )

    async def readiness(self) -> dict[str, bool]:
        return {"workers": True}
