import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.limits import Limits
from service.core.errors import TooLargeError, UnreadableError
from service.core.messages import Upload
from service.intake.bodies import gunzip
from service.intake.documents import is_json, load_json
from service.tables.read import json_limits

FORM = "application/x-www-form-urlencoded"

TRICKY_TEXT = st.text('[]{}",\\a\n', max_size=6)
DOCUMENTS = st.recursive(
    TRICKY_TEXT | st.integers(-5, 5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY_TEXT, inner, max_size=3),
)


def depth(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0


@settings(derandomize=True, max_examples=150, deadline=None)
@given(DOCUMENTS, st.sampled_from([3, 7, 1 << 20]))
def test_the_depth_limit_is_exact_whatever_strings_hold(value, chunk):
    value = [[value]]
    content = json.dumps(value).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_limits, "_CHUNK", chunk)
        assert load_json(content, Limits(max_json_depth=depth(value))) == value
        with pytest.raises(TooLargeError, match="NEARKIN_MAX_JSON_DEPTH"):
            load_json(content, Limits(max_json_depth=depth(value) - 1))


@pytest.mark.parametrize(
    ("limits", "variable"),
    [
        (Limits(max_cells=100, max_columns=10), "NEARKIN_MAX_CELLS"),
        (Limits(max_memory_bytes=10_000), "NEARKIN_MAX_MEMORY_BYTES"),
    ],
)
def test_too_many_values_are_refused_before_parsing(limits, variable):
    with pytest.raises(TooLargeError, match=variable):
        load_json(b"[" + b"1," * 1000 + b"never parsed", limits)


def test_a_byte_order_mark_is_allowed():
    assert load_json(b'\xef\xbb\xbf{"k": 1}', Limits()) == {"k": 1}


@pytest.mark.parametrize("word", [b"NaN", b"Infinity", b"-Infinity"])
def test_nan_is_refused_with_the_fix(word):
    with pytest.raises(UnreadableError, match=r"line 2.*write null"):
        load_json(b"[[1,\n" + word + b"]]", Limits())


@pytest.mark.parametrize(
    ("content", "media_type", "expected"),
    [
        (b'{"data": [1]}', FORM, True),
        (b'\xef\xbb\xbf \n{\n"data": [\n[1],\n[2]\n]\n}\n', "", True),
        (b"[[1, 2],\n[3, 4]]", "text/plain; charset=utf-8", True),
        (b"a,b", "Application/JSON; charset=utf-8", True),
        (b'{"a": 1}\r\n{"a": 2}\r\n', FORM, False),
        (b"[1, 2]\n[3, 4]", "application/json", False),
        (b'{"a": 1}', "application/x-ndjson", False),
        (b"[mm],[kg]\n1,2", FORM, False),
        (b"a,b\n1,2", FORM, False),
    ],
)
def test_json_is_told_from_table_files(content, media_type, expected):
    assert is_json(Upload(content, media_type)) is expected


def test_gzip_members_are_joined():
    assert gunzip(gzip.compress(b"a,") + gzip.compress(b"b"), Limits(max_body_bytes=3)) == b"a,b"


def test_a_gzip_bomb_is_refused_without_being_inflated():
    bomb = gzip.compress(bytes(1 << 20)) * 500
    tracemalloc.start()
    with pytest.raises(TooLargeError, match="Decompressed"):
        gunzip(bomb, Limits(max_body_bytes=2 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20


@pytest.mark.parametrize("damage", [lambda z: z[:-5], lambda z: z[:12] + b"\xff" * 9 + z[12:]])
def test_damaged_gzip_is_unreadable(damage):
    with pytest.raises(UnreadableError, match="gzip"):
        gunzip(damage(gzip.compress(b"a,b\n" * 100)), Limits())
