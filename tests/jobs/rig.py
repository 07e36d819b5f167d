"""The `nearkin` command, with work whose timing a test controls: `python -m tests.jobs.rig serve`.

A request with `rig=BEHAVIOUR:FOLDER` counts as heavy, notes its process in the folder, behaves as
asked, and then gives its real answer. Worker processes import this module too, as their main one.
"""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

from api.cli import main
from service import warmup, worker
from service.context import Context
from service.cost import Cost
from service.errors import UnusableError

real_plan = worker.plan


def note(folder, name):
    with (folder / name).open("a") as file:
        print(os.getpid(), file=file)


def gated(folder, context):
    """Pass checkpoints until the test opens the gate."""
    while not (folder / "open").exists():
        context.checkpoint(0.5)
        (folder / "threads").write_text(str(context.threads))
        time.sleep(0.02)


def stuck(folder, context):
    """Like a library call: it has no checkpoint and holds the GIL."""
    sum(range(10**13))


def fatal(folder, context):
    os.kill(os.getpid(), signal.SIGKILL)


def faulty(folder, context):
    raise ValueError("a-secret-cell")


def part(folder, number, context):
    note(folder, "parts")
    context.warn("sampled", f"part {number}")
    gated(folder, context)
    if (folder / "refuse").exists() and number == 1:
        raise UnusableError("Part 1 is unusable.")
    return number**2


def parts(folder, context):
    assert context.spread(part, folder, range(6)) == [number**2 for number in range(6)]
    assert [warning.message for warning in context.warnings] == [f"part {n}" for n in range(6)]


def plan(submission, library, limits, host):
    params = tuple(param for param in submission.params if param[0] != "rig")
    work = real_plan(replace(submission, params=params), library, limits, host)
    if params == submission.params:
        return work
    behaviour, _, folder = dict(submission.params)["rig"].partition(":")

    def run():
        note(Path(folder), "started")
        try:
            if behaviour == "late":
                reply = work.run()
                note(Path(folder), "computed")
                gated(Path(folder), Context(host=host))
                return reply
            globals()[behaviour](Path(folder), Context(host=host))
            return work.run()
        finally:
            note(Path(folder), "ended")

    return worker.Work(Cost(seconds=100), run)


if __name__ in ("__main__", "__mp_main__"):
    worker.plan = plan
    # Each test compiles or loads only the kernels that it uses.
    warmup.compile_kernels = lambda: None
    # At a low priority, workers would crawl on a busy test machine.
    os.nice = lambda _: 0

if __name__ == "__main__":
    main()
