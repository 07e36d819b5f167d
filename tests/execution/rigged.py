"""The `nearkin` command, with the compute processes of `rig`."""

from api.cli import main
from service.execution import processes

if __name__ == "__main__":
    processes.PROGRAM = "tests.execution.rig"
    main()
