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
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError

real_plan, real_compile = worker.plan, warmup.compile_kernels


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


def warm_up():
    """With `RIG_WARM_UP=BEHAVIOUR:FOLDER`."""
    behaviour, _, folder = os.environ["RIG_WARM_UP"].partition(":")
    is_worker = __name__ == "__mp_main__"
    if behaviour == "real" and is_worker:
        real_compile()
        note(Path(folder), "warm")
    elif behaviour == "fatal" and is_worker and not Path(folder, "open").exists():
        time.sleep(1)  # For the scheduler to send it a task.
        note(Path(folder), "died")
        os.kill(os.getpid(), signal.SIGKILL)
    elif behaviour == "endless" and not is_worker:
        note(Path(folder), "warming")
        time.sleep(600)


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
    if "RIG_WARM_UP" in os.environ:
        warmup.is_compiled, warmup.compile_kernels = lambda: True, warm_up
    # At a low priority, workers would crawl on a busy test machine.
    os.nice = lambda _: 0

if __name__ == "__main__":
    main()
