"""Timing helpers, and the rows that every benchmark prints."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
NEUROMOD = [sys.executable, "-m", "neuromod"]


def seconds(work, repeats=3):
    """The median time of some calls, after one that is not timed."""
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


def peer(script, *arguments, repeats=3):
    """The best steps per second that a peer reports in a few tries, compilation excluded."""
    command = [sys.executable, HERE / "peers" / script, *map(str, arguments)]
    outputs = [subprocess.run(command, capture_output=True, text=True, check=True).stdout for _ in range(repeats)]
    return max(float(re.search(r"steps/s (\S+)", output)[1]) for output in outputs)


def process(command, **environment):
    """Seconds and peak megabytes of a whole process."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Linux starts a child's peak at its parent's size, so a small process stands between them.
    report = "import os, subprocess, sys; _, code, use = os.wait4(subprocess.Popen(sys.argv[1:], **%r).pid, 0)"
    script = report % quiet + "; print(use.ru_maxrss); sys.exit(code != 0)"
    done = subprocess.run(
        [sys.executable, "-S", "-c", script, *map(str, command)],
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - began, int(done.stdout) / (1e6 if sys.platform == "darwin" else 1e3)


def python(script, **environment):
    return process([sys.executable, "-c", f"import neuromod as nm\n{script}"], **environment)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))
