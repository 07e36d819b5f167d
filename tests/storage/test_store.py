import errno
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.core.errors import BusyError, ConflictError, StorageFullError
from service.core.messages import Reply, Submission, Upload
from service.storage.spool import Spool
from service.storage.store import Store

uploads = st.builds(Upload, st.binary(), st.text(), st.text(), st.text())
pairs = st.lists(st.tuples(st.text(), st.text()), max_size=3).map(tuple)
submissions = st.builds(
    Submission, st.text(), st.none() | uploads, st.lists(uploads, max_size=3).map(tuple), pairs
)


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@settings(max_examples=30, derandomize=True, deadline=None)
@given(submissions, st.builds(Reply, st.binary(), st.text(), pairs))
def test_requests_and_replies_come_back_as_they_were(tmp_path_factory, submission, reply):
    spool = Spool(Store(str(tmp_path_factory.getbasetemp() / "spool")))
    spool.put_request("ticket", submission, durable=False)
    spool.put_reply("ticket", reply, durable=False)
    assert (spool.request("ticket"), spool.reply("ticket")) == (submission, reply)


def test_a_reply_in_pieces_comes_back_whole(tmp_path):
    spool, pieces = Spool(Store(str(tmp_path))), [b"b" * 100_000, memoryview(b"c")]
    spool.put_reply("ticket", Reply(b"a", "text/plain", rest=iter(pieces)), durable=True)
    assert spool.reply("ticket") == Reply(b"".join([b"a", *pieces]), "text/plain")


@pytest.mark.parametrize(
    ("number", "error"), [(errno.ENOSPC, StorageFullError), (errno.EIO, BusyError)]
)
def test_a_failed_write_leaves_what_was_there(tmp_path, monkeypatch, number, error):
    def fail(_):
        raise OSError(number, os.strerror(number))

    store = Store(str(tmp_path))
    store.write("things/one", {"version": 1}, [b"old"])
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(error):
        store.write("things/one", {"version": 2}, [b"new"])
    assert store.read("things/one") == ({"version": 1}, [b"old"])
    assert files(tmp_path) == ["one"]


def test_other_users_cannot_read_what_is_stored(tmp_path):
    Store(str(tmp_path)).write("one", {})
    assert (tmp_path / "one").stat().st_mode & 0o077 == 0


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "one").write_bytes(b'{"format": 99}\n')
    with pytest.raises(ConflictError, match="format 99"):
        Store(str(tmp_path)).read("one")


def test_the_sweep_takes_only_what_is_old_and_nobodys(tmp_path):
    spool = Spool(Store(str(tmp_path)))
    for ticket in ("kept", "lost", "recent"):
        spool.put_reply(ticket, Reply(b"", ""), durable=False)
    (tmp_path / "partial" / "half").touch()
    for path in ("replies/kept", "replies/lost", "partial/half"):
        os.utime(tmp_path / path, (0, 0))
    spool.sweep(60, keep={"kept"})
    assert files(tmp_path) == ["kept", "recent"]
