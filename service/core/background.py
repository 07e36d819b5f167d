"""Tasks whose lifetime is not their caller's."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

Answer = TypeVar("Answer")


@asynccontextmanager
async def in_background(*coroutines: Coroutine[Any, Any, Any]) -> AsyncIterator[None]:
    """They last as long as the block."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        yield
    finally:
        # Again and again, as Dask swallows a cancellation that finds it connecting.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=2)


async def uninterrupted(work: Awaitable[Answer]) -> Answer:
    """A caller that is cancelled first waits for the work, as a thread can't be stopped midway."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        if not task.done():
            await asyncio.gather(asyncio.shield(task), return_exceptions=True)
