"""What a killed process was writing is removed without harm to the next attempt."""

import os
from time import time

from schemas.limits import Limits
from service.execution.processes import _drop_partial_files
from service.execution.protocol import Compute, Order


def test_the_next_attempt_keeps_its_partial_file(tmp_path):
    (folder := tmp_path / "partial").mkdir()
    for name in ("ticket-killed", "ticket-next"):
        (folder / name).touch()
    os.utime(folder / "ticket-killed", (0, 0))
    task = Compute(Order("ticket", "owner", 0, str(tmp_path), Limits()))
    _drop_partial_files(task, killed=time() - 60)
    assert [path.name for path in folder.iterdir()] == ["ticket-next"]
