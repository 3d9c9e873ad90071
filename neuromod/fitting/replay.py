"""The engine's loop with recorded trials as its task, and either the recorded choices or the agent's own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import InstanceOf

from neuromod.engine.block import Block, Group
from neuromod.engine.loop import Loop, WaitingLoop
from neuromod.engine.policies import Softmax
from neuromod.engine.schedule import Schedule
from neuromod.engine.setup import Setup
from neuromod.fitting.choices import Trials
from neuromod.kernels import Struct, kernel, log, shared
from neuromod.kernels.layout import copy_state
from neuromod.tasks.base import Outcome, Task

_NEIGHBOURS = 5


def trial_tables(trials: Trials) -> dict[str, NDArray[Any]]:
    """All that a replay holds of the data, by its path in a run's state."""
    task = {"task.shown": np.append(trials.states, 0), "task.rewards": trials.rewards, "task.ends": trials.session_ends}
    return {path: shared(table) for path, table in (task | {"policy.choices": trials.choices}).items()}


def _tables_of(owner: str, trials: Trials) -> dict[str, NDArray[Any]]:
    return {path.partition(".")[2]: table for path, table in trial_tables(trials).items() if path.startswith(owner)}


class Recorded(Task):
    """Shows the recorded states and pays the recorded rewards. Each trial terminates, unless `continuing`."""

    internal: ClassVar[bool] = True

    trials: InstanceOf[Trials]
    states: int
    actions: int
    continuing: bool

    def state(self) -> dict[str, Any]:
        return {"trial": 0, "session_over": False} | _tables_of("task", self.trials)

    @kernel
    def reset(self) -> int:
        return self.shown[np.uint64(self.trial)]

    @kernel
    def step(self, action: int) -> Outcome:
        reward, self.session_over = self.pay(action), self.ends[np.uint64(self.trial)]
        self.trial += 1
        return self.shown[np.uint64(self.trial)], reward, self.session_over | (not self.continuing), False

    @kernel
    def pay(self, action: int) -> float:
        return self.rewards[np.uint64(self.trial)]


class Imitated(Recorded):
    """The subject's task, as far as the data show it, for an agent that makes its own choices.

    The subject's own action pays what the subject got. Another pays what it did on one of the five times before
    or after that it was chosen, in the same state and session.
    If it was never chosen there, it pays what any action did at about that time.
    """

    internal: ClassVar[bool] = True

    def state(self) -> dict[str, Any]:
        trials, count = self.trials, len(self.trials)
        place = np.unique(trials.sessions * self.states + trials.states, return_inverse=True)[1][:, None]
        # Each reward is filed twice, under its action and under any action, in order of place, action and time.
        kinds = place * (self.actions + 1) + np.arange(self.actions + 1)
        time = np.arange(count)
        keys = np.concatenate([kinds[time, trials.choices], kinds[:, -1]]) * count + np.tile(time, 2)
        order = np.argsort(keys)
        begins, here, ends = (np.searchsorted(keys[order], kinds * count + at) for at in (0, time[:, None], count))
        first, last = np.maximum(begins, here - _NEIGHBOURS), np.minimum(ends, here + _NEIGHBOURS)
        first, last = (np.where(last > first, side, side[:, -1:]) for side in (first, last))
        own = np.searchsorted(keys[order], keys[:count])
        first[time, trials.choices], last[time, trials.choices] = own, own + 1
        pool = {"rewards": np.tile(trials.rewards, 2)[order], "first": first, "count": last - first}
        return super().state() | {name: shared(table) for name, table in pool.items()}

    @kernel
    def pay(self, action: int) -> float:
        return self.rewards[
            self.first[self.trial, action] + int(self.random.uniform() * self.count[self.trial, action])
        ]


class Forced(Softmax):
    """Takes the recorded action, and adds up the logarithm of the chance that the softmax gave it."""

    @kernel
    def choose(self, agent: Any, lanes: int) -> None:
        self.weigh(agent, lanes)
        action = self.choices[np.uint64(self.trial)]
        self.trial += 1
        for lane in range(lanes):
            run = self[lane]
            run.action, run.gap = action, agent[lane].preference(run.observation, action) - run.best
        for lane in range(lanes):
            run = self[lane]
            scaled = agent[lane].beta * run.gap
            run.log_likelihood += (0.0 if run.gap == 0.0 else scaled) - log(run.total)
        self.describe(agent, lanes)


class SessionLoop(Loop):
    """The agent starts afresh with each session, and the circuit carries on."""

    @kernel
    def restart(self) -> None:
        copy_state(self.agent, self.fresh_agent)
        self.observe(self.task.reset())

    @kernel
    def end_episodes(self, lanes: int, now: float, slots: NDArray[np.int64], episodes: NDArray[np.float64]) -> bool:
        for lane in range(lanes if self.task.session_over else 0):
            self[lane].restart()
        return False


class WaitingSessionLoop(SessionLoop, WaitingLoop):
    pass


class Replay(Setup):
    """A setup whose task is `Recorded`, with the choices forced, or `Imitated`."""

    @cached_property
    def struct(self) -> Struct:
        fields = super().struct.values
        fields = fields | {"fresh_agent": fields["agent"]}
        if not isinstance(self.task, Imitated):
            forcing = _tables_of("policy", self.task.trials) | {"trial": 0, "gap": 0.0, "log_likelihood": 0.0}
            fields["policy"] = Struct(Forced, **fields["policy"].values, **forcing)
        return Struct(WaitingSessionLoop if self.agent.waits_for_next_action else SessionLoop, **fields)

    def block(self, runs: range, seed: int, record: Sequence[str] = ()) -> Block:
        """Runs that keep `record` at every trial."""
        steps = len(self.task.trials)
        schedule = Schedule(seed, steps, None, 1 if record else steps, samples=tuple(record))
        return Block([Group(self, runs)], schedule, np.empty((len(record), len(runs), schedule.sample_count)))
