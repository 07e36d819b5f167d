"""What a killed process was writing is removed without harm to the next attempt."""

import asyncio
import time
from unittest.mock import AsyncMock, Mock

import pytest

from schemas.limits import Limits
from service.core.errors import OutOfTimeError
from service.execution import processes
from service.execution.protocol import Compute, Order


def test_partial_files_are_gone_before_the_work_can_start_again(tmp_path):
    (partial := tmp_path / "partial/ticket-1").parent.mkdir()
    partial.touch()
    pool = processes.Processes(background=False)
    slow_to_end = Mock(
        run=AsyncMock(side_effect=OutOfTimeError),
        kill=lambda: processes._STARTER.submit(time.sleep, 0.2),
    )
    pool._take = AsyncMock(return_value=slow_to_end)
    task = Compute(Order("ticket", "owner", 0, str(tmp_path), Limits()))
    with pytest.raises(OutOfTimeError):
        asyncio.run(pool.run(task, processes.Run(1, 1)))
    assert not partial.exists()
