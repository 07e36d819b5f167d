"""Where compiled kernels are cached."""

import os
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_dir


def cache_folder(sources: Path = Path(__file__).parents[1]) -> Path:
    """Named by every source file, so that no edit can leave stale code.

    Numba itself notices only a change in the file that defines a function, and not in the
    functions, constants and named tuples that it takes from other files.
    """
    digest = sha256()
    for path in sorted(sources.rglob("*.py")):
        digest.update(bytes(path.relative_to(sources)) + path.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("nearkin"))
    return root / f"kernels-{digest.hexdigest()[:16]}"
