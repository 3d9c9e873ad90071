"""Recorded choices, checked and split into the sequences that are fitted one by one."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuromod.errors import InputError, expect, listed, located, unknown
from neuromod.files import read_text
from neuromod.fitting import cells
from neuromod.fitting.text_tables import folded, parse_table

MOST_CHARACTERS = 1_000_000_000
MOST_ACTIONS = 1_000
MOST_PAIRS = 1_000_000

Columns = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Trials:
    """One subject's trials in one group, with sessions, states and choices numbered from 0."""

    rows: NDArray[Any]
    sessions: NDArray[np.int64]
    states: NDArray[np.int64]
    choices: NDArray[np.int64]
    rewards: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray[Any]) -> "Trials":
        return Trials(*(values[chosen] for values in vars(self).values()))

    @property
    def session_ends(self) -> NDArray[np.bool_]:
        return np.append(self.sessions[1:] != self.sessions[:-1], True)


@dataclass(frozen=True, eq=False)
class ChoiceData:
    """`keys` has a row for each of `sequences`, and `table` the cleaned cells of every trial kept."""

    table: pd.DataFrame
    keys: pd.DataFrame
    by: list[str]
    sequences: list[Trials]
    missed: list[int]
    states: int
    actions: int
    continuing: bool
    summary: str

    @property
    def reward_scale(self) -> float:
        return max(float(abs(trials.rewards).max()) for trials in self.sequences) or 1.0

    def with_sequences(self, sequences: list[Trials]) -> "ChoiceData":
        return replace(self, sequences=sequences)


def read_choices(
    source: pd.DataFrame | str | PathLike[str],
    *,
    subject: Columns = None,
    session: Columns = None,
    by: Columns = None,
    state: Columns = None,
    choice: str = "choice",
    reward: str = "reward",
    missed: Any = (),
    actions: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    continuing: bool = False,
) -> ChoiceData:
    """The keywords are those of `fit`."""
    given = {"subject": subject, "session": session, "by": by, "state": state, "choice": choice, "reward": reward}
    roles = {role: listed(columns) for role, columns in given.items() if columns is not None}
    expect(source, (pd.DataFrame, str, PathLike), "a DataFrame or the path of a CSV or TSV file")
    text = None if isinstance(source, pd.DataFrame) else read_text(source, MOST_CHARACTERS)
    with nullcontext() if text is None else located(source):
        wanted = [str(column) for columns in roles.values() for column in columns]
        raw = _numbered(source) if text is None else parse_table(text, wanted, names)
        # Pooling subjects or sessions that the file tells apart would be a silent mistake.
        unclaimed = set(map(folded, raw.columns)) - set(map(folded, wanted))
        roles = {role: [role] * (role in unclaimed and role != "by") for role in given} | roles
        table = _cleaned(raw, roles, listed(missed))
        _check_one_run_each(raw, table, roles)
        return _split(table, roles, actions, continuing)


def _numbered(frame: Any) -> pd.DataFrame:
    """Named index levels become columns, and rows count from 0."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def _column(raw: pd.DataFrame, name: str) -> pd.Series:
    exact = [position for position, column in enumerate(raw.columns) if column == name]
    found = exact or [position for position, column in enumerate(raw.columns) if folded(column) == folded(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {name!r}")
    if not found:
        shown = ", ".join(str(column)[:30] for column in raw.columns[:40])
        no_header = any(isinstance(cells.action(column), int | float) for column in raw.columns)
        raise InputError(f"no column {name!r}; found {shown}" + " (for a file with no header, give names)" * no_header)
    return raw.iloc[:, found[0]].rename(name)


def _cleaned(raw: pd.DataFrame, roles: dict[str, list[str]], missed: list[Any]) -> pd.DataFrame:
    """The columns in use, less blank rows. A missed trial has no choice."""
    (choice,), (reward,) = roles["choice"], roles["reward"]
    labels = [name for role in ("subject", "by", "session", "state") for name in roles[role]]
    for name in {choice, reward} & set(labels) | {choice} & {reward}:
        raise InputError(f"column {name!r} is given two roles")
    table = pd.DataFrame({name: cells.names(_column(raw, name)) for name in labels}, raw.index)
    table[choice] = cells.actions(_column(raw, choice))
    rewards = _column(raw, reward)
    table = table[(raw.notna() & (raw != "")).any(axis=1)].copy()
    made = table[choice].notna() & ~table[choice].isin([cells.action(code) for code in missed])
    table[reward] = cells.numbers(rewards[made.index[made]], raw.attrs.get("decimal_comma", False))
    table[choice] = table[choice].where(made := made & table[reward].notna())
    for name in labels:
        for row in table.index[made & table[name].isna()][:1]:
            raise InputError(f"row {row}: {name} is empty")
    if not made.any():
        raise InputError(f"no row has both a {choice} and a {reward}")
    return table


def _check_one_run_each(raw: pd.DataFrame, table: pd.DataFrame, roles: dict[str, list[str]]) -> None:
    """A table of simulated trials holds many runs, and maybe a sweep, which must not be joined end to end."""
    if list(raw.columns).count("run") == list(raw.columns).count("trial") == 1:
        keys = table[list(dict.fromkeys(roles["subject"] + roles["by"] + roles["session"]))]
        for row in table.index[pd.concat([keys, raw["trial"][table.index]], axis=1).duplicated()][:1]:
            candidates = ", ".join(map(str, raw.columns[: list(raw.columns).index("trial")])) or "run"
            raise InputError(f"row {row}: its trial comes twice; name subject, by or session from {candidates}")


def _groups(table: pd.DataFrame, columns: list[str]) -> NDArray[np.int64]:
    """The number of each row's group, in order of first appearance."""
    return table.groupby(columns, sort=False, dropna=False).ngroup().values if columns else np.zeros(len(table), int)


def _action_numbers(chosen: pd.Series, states: NDArray[Any], declared: Sequence[Any] | None) -> NDArray[np.int64]:
    counts = chosen.value_counts()
    labels = sorted(counts.index, key=lambda label: (isinstance(label, str), label))
    if declared is not None:
        labels = list(dict.fromkeys(map(cells.action, declared)))
        for row, label in chosen[~chosen.isin(labels)].iloc[:1].items():
            raise InputError(f"row {row}: {unknown('action', label, map(str, labels))} (or give it as missed)")
    if not 2 <= len(labels) <= MOST_ACTIONS:
        raise InputError(f"{chosen.name} has {len(labels):,} label(s); expected 2 to {MOST_ACTIONS:,}, or give actions")
    for label in labels if declared is None else ():
        if cells.looks_like_a_miss(label, counts):
            raise InputError(
                f"{chosen.name} = {label} in {counts[label]:,} of {len(chosen):,} rows (the first is row "
                f"{chosen.index[chosen == label][0]}) may be a code for a missed trial; if so, give missed={label}, "
                f"and if not, actions={','.join(map(str, labels[:12]))}"
            )
    numbers = pd.Series(pd.Index(labels, dtype=object).get_indexer(chosen))
    offered = numbers.groupby(states).nunique()
    if declared is not None or offered.max() == len(labels):
        return numbers.values
    if offered.min() < offered.max() or offered.max() < 2:
        raise InputError("states differ in how many actions were chosen; if all offer the same ones, give actions")
    # Each state offers its own few of the labels, as where a choice is named by its stimulus.
    return numbers.groupby(states).rank(method="dense").values.astype(int) - 1


def _in_sessions(trials: Trials) -> Trials:
    """A session ends where its label changes, unless the rows of several are interleaved."""
    if np.median(np.diff(np.flatnonzero(trials.session_ends), prepend=-1)) == 1:
        trials = trials[np.argsort(pd.factorize(trials.sessions)[0], kind="stable")]
    return replace(trials, sessions=np.append(0, trials.session_ends[:-1].cumsum()))


def _split(
    table: pd.DataFrame, roles: dict[str, list[str]], actions: Sequence[Any] | None, continuing: bool
) -> ChoiceData:
    (choice,), (reward,) = roles["choice"], roles["reward"]
    keys = list(dict.fromkeys(roles["subject"] + roles["by"]))
    groups, made = _groups(table, keys), table[choice].notna().values
    kept = table[made]
    states = _groups(kept, roles["state"])
    choices = _action_numbers(kept[choice], states, actions)
    shape = int(states.max()) + 1, len(set(actions or ())) or int(choices.max()) + 1
    if shape[0] * shape[1] > MOST_PAIRS:
        raise InputError(f"{shape[0]:,} states of {shape[1]:,} actions are over the limit of {MOST_PAIRS:,} pairs")
    everything = Trials(kept.index.values, _groups(kept, roles["session"]), states, choices, kept[reward].values)
    members = pd.Series(groups[made]).groupby(groups[made]).indices
    sequences = [_in_sessions(everything[rows]) for rows in members.values()]
    missed = np.bincount(groups[~made], minlength=groups.max() + 1)[list(members)]
    columns = "; ".join(f"{role}: {', '.join(map(str, used))}" for role, used in roles.items() if used)
    summary = (
        f"{len(kept):,} trials in {len(sequences):,} sequence(s), with {shape[0]:,} state(s) and {shape[1]} actions; "
        f"{len(table) - len(kept):,} missed trial(s) left out ({columns})"
    )
    firsts = kept[keys].iloc[[rows[0] for rows in members.values()]].reset_index(drop=True).infer_objects()
    return ChoiceData(
        kept.infer_objects(), firsts, roles["by"], sequences, missed.tolist(), *shape, continuing, summary
    )
