"""Keys share the workers and the queues."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.processes import wait_for
from service.execution.fair_queue import FairQueue
from tests.execution.support import ASYNC, KMEANS, Rig, bearer, result


def test_owners_take_turns_and_requests_go_ahead_of_jobs():
    async def order_served():
        queue, served = FairQueue(0), []

        async def wait(name):
            async with queue.slot(name[0], is_job=name.endswith("job")):
                served.append(name)
                await asyncio.sleep(0)

        names = ["a1 job", "a2 job", "a3 job", "b1 job", "b2 job", "c gone", "a request"]
        waiters = {name: asyncio.create_task(wait(name)) for name in names}
        await asyncio.sleep(0)
        waiters["c gone"].cancel()
        queue.resize(1)
        await asyncio.wait(waiters.values())
        return served

    expected = ["a request", "b1 job", "a1 job", "b2 job", "a2 job", "a3 job"]
    assert asyncio.run(order_served()) == expected


def test_one_key_cannot_fill_the_quick_lane(make_rigged, tmp_path, monkeypatch):
    monkeypatch.setattr("service.execution.dispatcher.CORES", 4)
    monkeypatch.setattr("service.execution.dispatcher._QUICK_SECONDS", 600)
    client = make_rigged(api_keys="greedy,other")
    works = [Rig(tmp_path, when="cheap") for _ in range(5)]
    with ThreadPoolExecutor(len(works) + 1) as threads:
        for work in works:
            threads.submit(client.post, **work.request, headers=bearer("greedy"))
        try:
            wait_for(lambda: sum(len(work.noted("started")) for work in works) >= 3)
            answer = threads.submit(
                client.post, "/v1/cluster", json=KMEANS, headers=bearer("other")
            )
            assert answer.result(60).status_code == 200
        finally:
            for work in works:
                work.open()


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_one_keys_long_jobs_leave_room_for_another(make_rigged, tmp_path, monkeypatch, workers):
    monkeypatch.setattr("service.execution.pool.DEFAULT_WORKERS", 2)
    monkeypatch.setattr("service.execution.dispatcher._PREEMPT_SECONDS", 0.5)
    client = make_rigged(api_keys="greedy,other", workers=workers, max_pending_jobs=28)
    jobs = []
    for number in range(14):
        jobs.append(Rig(tmp_path).submit(client, "greedy"))
        if number < 2:
            jobs[-1].reach()
    refusal = client.post(**jobs[0].request, headers=ASYNC | bearer("greedy"))
    assert (refusal.status_code, "retry-after" in refusal.headers) == (429, True)

    client.headers.update(bearer("other"))
    assert client.post(**Rig(tmp_path).open().request).status_code == 200
    result(client, Rig(tmp_path).open().submit(client).id)

    client.headers.update(bearer("greedy"))
    for job in jobs:
        job.open()
    for job in jobs:
        result(client, job.id)
    # Only the newer of its two running jobs had to start again.
    assert [len(job.noted("started")) for job in jobs[:2]] == [1, 2]
