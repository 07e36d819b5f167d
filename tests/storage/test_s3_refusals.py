"""The store against a mock of S3 whose policy covers one prefix, and whose bucket is full."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import s3fs

from service.core.errors import BusyError, StorageFullError
from service.storage.store import Store


class EmptyBucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def refuse(self, status, code):
        self.answer(status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>")

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", len(text))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else text.encode())

    def do_GET(self):
        """Without the right to list the whole bucket, S3 calls a missing key forbidden."""
        if parse_qs(urlsplit(self.path).query).get("prefix", [""])[0].startswith("allowed/"):
            self.answer(200, "<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>")
        else:
            self.refuse(403, "AccessDenied")

    def do_HEAD(self):
        self.refuse(403, "AccessDenied")

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.refuse(*{"ceph": (403, "QuotaExceeded"), "minio": (507, "Full")}[self.path[16:]])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyBucket) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        yield
        s3fs.S3FileSystem.clear_instance_cache()
        server.shutdown()


def test_a_policy_limited_to_the_prefix_is_enough():
    store = Store("s3://bucket/allowed")
    store.check()
    assert (store.exists("things/one"), store.names("things")) == (False, [])
    with pytest.raises(FileNotFoundError):
        store.read("things/one")


def test_a_refusal_is_not_taken_for_absence_and_is_logged(caplog):
    store = Store("s3://bucket/other")
    for use in (store.check, lambda: store.exists("things/one"), lambda: store.names("things")):
        with pytest.raises(BusyError):
            use()
    assert "AccessDenied" in caplog.text


@pytest.mark.parametrize("server", ["ceph", "minio"])
def test_a_full_bucket_is_named_so(server):
    with pytest.raises(StorageFullError):
        Store("s3://bucket/allowed").write(server, {})
