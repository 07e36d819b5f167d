"""The list of compiled functions, by which a process loads them all without running any.

As a program, this compiles the kernels unless they are compiled already.
"""

import pickle
import sys
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from llvmlite import binding

from service.core.cache_folder import cache_folder


def compile_kernels() -> None:
    from service.execution import warmup

    warmup.run_requests()
    compiled = [
        (module, name, function.signatures)
        for module in [name for name in sys.modules if name.startswith("service.")]
        for name, function in vars(sys.modules[module]).items()
        if getattr(function, "targetoptions", {}).get("nogil") and function.__module__ == module
    ]
    draft = _path().with_name(uuid4().hex)
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(pickle.dumps(compiled))
    draft.replace(_path())


def load_kernels() -> None:
    """Without a manifest, each kernel is compiled or loaded when it is first called."""
    if (path := _path()).exists():
        for module, name, signatures in pickle.loads(path.read_bytes()):
            for signature in signatures:
                getattr(import_module(module), name).compile(signature)


def _path() -> Path:
    """Named by all else that makes Numba compile again: the CPU, the place and the versions."""
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    state = repr((cpu, __file__, sys.version_info[:2], version("numba")))
    return cache_folder() / f"manifest-{sha256(state.encode()).hexdigest()[:16]}"


if __name__ == "__main__" and not _path().exists():
    print("Compiling the kernels. This happens once; later starts load them.", flush=True)
    compile_kernels()
