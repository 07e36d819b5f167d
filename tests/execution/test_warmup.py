import subprocess
import sys

import pytest

# In a new process, which no other test has made compile anything.
UNREACHED = """
import pkgutil, sys, importlib, service
from service.execution import warmup
warmup.run_requests()
names = [m.name for m in pkgutil.walk_packages(service.__path__, "service.")]
functions = {
    function
    for name in names
    for function in vars(importlib.import_module(name)).values()
    if getattr(function, "targetoptions", {}).get("nogil")
}
called_by_compiled = {name for f in functions for name in f.py_func.__code__.co_names}
print(*(f.__name__ for f in functions if not f.overloads and f.__name__ not in called_by_compiled))
"""


@pytest.mark.slow
def test_the_warm_up_reaches_every_compiled_function():
    run = subprocess.run([sys.executable, "-c", UNREACHED], capture_output=True, check=True)
    assert run.stdout.split() == []
