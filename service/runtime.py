"""What the API runs on: storage, execution and jobs, started and stopped together."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from typing import Self

from service.core.background import in_background
from service.core.errors import NearkinError
from service.core.settings import Settings
from service.execution.dispatcher import Dispatcher
from service.jobs.jobs import Jobs
from service.jobs.maintenance import Maintenance
from service.jobs.runner import Runner
from service.storage.accounts import record_keys
from service.storage.resources import Resources
from service.storage.spool import Spool

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 4


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.resources = Resources(settings.storage)
        self._settings, spool = settings, Spool(self.resources.store)
        self.dispatcher = Dispatcher(settings, spool)
        self._runner = Runner(settings, spool, self.dispatcher)
        self.jobs = Jobs(settings, self.resources, self._runner, self.dispatcher)
        self._maintenance = Maintenance(settings, spool, self._runner)
        self._keys_recorded = False
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        enter = self._stack.enter_async_context
        await enter(self.dispatcher)
        self._stack.push_async_callback(self._runner.close)
        await self._record_keys()
        await enter(in_background(self._keep_recording_keys(), *self._maintenance.chores()))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def readiness(self) -> dict[str, bool]:
        database, storage = await asyncio.gather(
            _works("database", self._runner.use(lambda table: table.find(workflow_ids=["none"]))),
            _works("storage", asyncio.to_thread(self.resources.store.check)),
        )
        stores = {"database": database, "storage": storage and self._keys_recorded}
        return self.dispatcher.readiness() | stores

    async def _record_keys(self) -> None:
        recording = asyncio.to_thread(record_keys, self.resources.store, self._settings)
        self._keys_recorded = await _works("storage", recording)

    async def _keep_recording_keys(self) -> None:
        while not self._keys_recorded:
            await asyncio.sleep(1)
            await self._record_keys()


async def _works(part: str, probe: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(probe, _PROBE_SECONDS)
    except (NearkinError, OSError) as error:
        logger.warning("the %s can't be used: %r", part, error.__cause__ or error)
        return False
    return True
