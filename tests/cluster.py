"""A real Dask scheduler and workers, each a process of its own, on loopback only."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


@contextmanager
def dask_cluster(folder, workers=2):
    """Gives the scheduler's address and the processes, the scheduler first. They see only `folder`."""
    from distributed import Client

    file, processes = Path(folder) / "scheduler.json", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        with Client(address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == workers)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
