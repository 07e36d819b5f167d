"""A failover of PostgreSQL that leaves the old connections open and silent."""

import socket
import threading
from contextlib import suppress

import pytest

from benchmarks.processes import Api, wait_for
from tests.execution.support import ASYNC, KMEANS, RIGGED, Rig, result

pytestmark = pytest.mark.cluster

RECOVERY_SECONDS = 30


class Relay:
    """Passes connections on to a port. After `fail_over`, those made so far swallow everything."""

    def __init__(self, target):
        self.listener, self.era = socket.create_server(("127.0.0.1", 0)), 0
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, args=[target], daemon=True).start()

    def fail_over(self):
        self.era += 1

    def accept(self, target):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", target))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.copy, args=[*pair, self.era], daemon=True).start()

    def copy(self, source, sink, era):
        with suppress(OSError):
            while data := source.recv(65536):
                if era == self.era:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


def test_the_api_recovers_from_silent_connections(postgres, tmp_path):
    relay = Relay(postgres.port)
    url = postgres.url.replace(f":{postgres.port}/nearkin", f":{relay.port}/failover")
    env = {"NEARKIN_DATABASE_URL": url, "NEARKIN_WORKERS": 0}
    with relay.listener, Api(tmp_path, env, RIGGED) as api:
        work = Rig(tmp_path).submit(api.ready().http)
        work.reach()
        relay.fail_over()
        work.open()
        assert api.http.get("/readyz").json()["detail"] == "Not ready: database."
        wait_for(lambda: api.http.get("/readyz").is_success, RECOVERY_SECONDS)
        later = api.http.post("/v1/cluster", json=KMEANS, headers=ASYNC).json()["id"]
        assert result(api.http, work.id).content == result(api.http, later).content
