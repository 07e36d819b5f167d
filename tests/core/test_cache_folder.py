import subprocess
import sys

import pytest

from service.core.cache_folder import cache_folder
from service.execution.kernel_cache import compiled_kernels


def test_any_edit_or_move_leaves_the_cache_behind(tmp_path):
    (path := tmp_path / "constants.py").write_text("TIE = 1e-9")
    folders = [cache_folder(tmp_path), cache_folder(tmp_path)]
    path.write_text("TIE = 1e-8")
    folders.append(cache_folder(tmp_path))
    path.rename(tmp_path / "other.py")
    folders.append(cache_folder(tmp_path))
    assert (folders[0] == folders[1], len(set(folders))) == (True, 3)


def test_numba_uses_that_folder():
    import numba

    import service.simd.jit  # noqa: F401

    assert str(cache_folder()) == numba.config.CACHE_DIR


def test_another_cpu_has_another_manifest(monkeypatch):
    from service.execution import manifest

    here = manifest._path()
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "another")
    assert manifest._path() != here


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_is_copied_and_not_compiled_again(monkeypatch, capfd):
    subprocess.run([sys.executable, "-m", "service.execution.manifest"], check=True)
    capfd.readouterr()
    original = cache_folder()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(original.parent))
    monkeypatch.setattr("service.execution.kernel_cache._is_writable", lambda _: False)
    with compiled_kernels():
        assert cache_folder() != original
        assert len(list(cache_folder().rglob("*.nbi"))) == len(list(original.rglob("*.nbi"))) > 0
    assert "Compiling" not in capfd.readouterr().out
