"""A compute process whose behaviour a test controls. `python -m tests.execution.rigged` uses it.

A request with `rig=BEHAVIOUR:WHEN:FOLDER` notes its process in the folder, behaves as asked, and
then gives its real answer. WHEN is `reading`, or its plan: `cheap` or `heavy`.
"""

import ctypes
import os
import resource
import signal
import time
from dataclasses import replace
from pathlib import Path

from service import worker
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.execution import child
from service.tasks.partitioned.passes import _Pass

real_plan, real_answer = worker.plan, _Pass.answer


def note(folder, name):
    with (folder / name).open("a") as file:
        print(os.getpid(), file=file)


def gated(folder, context):
    """Pass checkpoints until the test opens the gate."""
    while not (folder / "open").exists():
        context.checkpoint(0.5)
        (folder / "threads").write_text(str(context.threads))
        time.sleep(0.02)


def endless(folder, context):
    """Like a library call: it has no checkpoint and holds the GIL."""
    sum(range(10**13))


def segfault(folder, context):
    ctypes.string_at(0)


def greedy(folder, context):
    hoard = []
    while len(hoard) < 1000:  # A bound, should enforcement ever fail.
        hoard.append(b"x" * 2**22)
        (folder / "megabytes").write_text(str(4 * len(hoard)))


def killed(folder, context):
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


def noted_answer(job, index, context):
    """A pass notes each partition in the folder that `title` names. Labelling stops half way."""
    if title := getattr(job.source.options, "title", None):
        note(folder := Path(title), f"{job.name}-{index}")
        if job.name == "labels" and index in range(job.source.count // 2, job.source.count - 4):
            note(folder, "waiting")
            gated(folder, context)
    return real_answer(job, index, context)


def plan(submission, library, limits, host):
    params = tuple(param for param in submission.params if param[0] != "rig")
    work = real_plan(replace(submission, params=params), library, limits, host)
    if params == submission.params:
        return work
    behaviour, when, folder = dict(submission.params)["rig"].split(":", 2)

    def run():
        note(Path(folder), "started")
        if behaviour == "late":
            reply = work.run()
            note(Path(folder), "computed")
            gated(Path(folder), Context(host=host))
            return reply
        globals()[behaviour](Path(folder), Context(host=host))
        return work.run()

    if when == "reading":
        run()
    return worker.Work(Cost(seconds=100 if when == "heavy" else 0), run)


def serve(*arguments):
    if (broken := os.environ.get("RIG_BROKEN")) and Path(broken).exists():
        os._exit(1)
    worker.plan, _Pass.answer = plan, noted_answer
    # At a low priority, workers would crawl on a busy test machine.
    os.nice = lambda _: 0
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    child.serve(*arguments)
