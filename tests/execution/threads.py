"""Stands in for compute processes: the same tasks on threads, with no limits enforced."""

import asyncio

from service.core.cores import CORES
from service.core.errors import NearkinError
from service.execution import child
from service.execution.protocol import Status


class Threads:
    can_start = True

    def __init__(self, *, background):
        self.background = background

    async def run(self, task, run):
        def perform():
            status = Status(threads=CORES, workers=1)
            return child.perform(task, child.SupervisedHost(status, None, self.background))

        answer = await asyncio.to_thread(perform)
        if isinstance(answer, NearkinError):
            raise answer
        return answer

    def close(self):
        pass
