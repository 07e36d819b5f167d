import pytest

from service.simd.jit import cache_name

SOURCE = "class Tree(NamedTuple):\n    left: Ints\n\n    right: Ints\n\n\ndef grow():\n    pass\n"


@pytest.mark.parametrize(
    ("folder", "old", "new", "kept"),
    [
        ("geometry", "Tree", "Forest", False),
        ("geometry", "right", "other", False),
        ("geometry", "pass", "return", True),
        ("simd", "pass", "return", False),
    ],
)
def test_the_cache_is_left_behind_after_a_change_that_numba_would_miss(
    tmp_path, folder, old, new, kept
):
    path = tmp_path / folder / "tree.py"
    path.parent.mkdir()
    path.write_text(SOURCE)
    before = cache_name(tmp_path)
    path.write_text(SOURCE.replace(old, new))
    assert (cache_name(tmp_path) == before) == kept
