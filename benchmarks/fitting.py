"""Fitting, beside the usual way. RATS may name the data of Cinotti et al. (2019); otherwise rats are simulated."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from measure import HERE, row, seconds, table

import neuromod as nm

COLUMNS = {"subject": "rat", "session": "session", "by": "dose"}


def simulated_rats(path):
    task, agent = nm.tasks.Bandit([0.75, 0.125, 0.125], reversal_every=24), nm.agents.QLearning(0.3, 4, forgetting=0.3)
    rows = nm.recordings.trial_table(nm.recordings.record_trials(task, agent, steps=512, runs=96))
    named = rows.assign(rat=rows["run"] // 4, dose=rows["run"] % 4, session=0, choice=rows["choice"] + 1)
    named[["rat", "dose", "session", "choice", "reward"]].to_csv(path, index=False)
    return path


def usual_way(path, cores):
    command = [sys.executable, HERE / "peers" / "fit_scipy.py", path, str(cores)]
    _, taken, _, nll = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return float(taken), float(nll)


def main():
    with TemporaryDirectory() as folder:
        path = os.environ.get("RATS") or simulated_rats(Path(folder) / "rats.csv")
        table("Fitting 96 sequences", "Cores", "neuromod (s)", "Peer (s)", "Ratio", "Summed nll", "Peer's")
        nll = nm.fit(path, "forgetting_q", **COLUMNS).table["nll"].sum()
        for cores in 1, 2:
            ours = seconds(lambda cores=cores: nm.fit(path, "forgetting_q", **COLUMNS, threads=cores), 5)
            theirs, their_nll = sorted(usual_way(path, cores) for _ in range(3))[1]
            row(cores, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}", f"{nll:,.1f}", f"{their_nll:,.1f}")
        rats = pd.read_csv(path)
        rat, began = rats[rats["rat"] == rats["rat"][0]], time.perf_counter()
        nm.fit(rat, "schweighofer_doya", **COLUMNS)
        print(f"\nOne rat at four doses ({len(rat):,} trials), by particle filter: {time.perf_counter() - began:.0f} s")
