"""A task as a Gymnasium environment."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from neuromod.engine.block import change_task
from neuromod.errors import InputError
from neuromod.kernels import Struct, kernel
from neuromod.kernels.compiler import compiled
from neuromod.kernels.layout import Compiled
from neuromod.kernels.memory import Memory
from neuromod.tasks import Task


class _Alone(Compiled):
    """A task with no agent."""

    @kernel
    def main(self, begins: bool) -> tuple[Any, float, bool, bool, bool]:
        if begins:
            self.observation = self.task.reset()
            return self.observation, 0.0, False, False, False
        self.observation, self.reward, self.terminated, self.truncated = self.task.step(self.action)
        self.success = (self.terminated or self.truncated) and self.task.succeeded(self.terminated)
        return self.observation, self.reward, self.terminated, self.truncated, self.success


class TaskEnvironment(gymnasium.Env[Any, Any]):
    """The task's own kernels, a step at a time.

    `reset(seed=…)` begins a new run, with the random numbers of run 0 under that seed. `reset()` begins the next
    episode of the same run, so reversals and `changes` keep their course.
    """

    def __init__(self, task: Task) -> None:
        self.task, self._steps, self._in_episode = task, 0, False
        self._memory: Memory | None = None
        if task.observed:
            limit = getattr(task, "max_torque", math.inf)
            self.observation_space = Box(-math.inf, math.inf, (len(task.observed),), np.float64)
            self.action_space = Box(-limit, limit, (1,), np.float64)
        else:
            self.observation_space, self.action_space = Discrete(task.states), Discrete(task.actions)

    def _begin_run(self, seed: int) -> Memory:
        task = self.task
        observation, action = ((0.0,) * len(task.observed), 0.0) if task.observed else (0, 0)
        flags = dict.fromkeys(("terminated", "truncated", "success"), False)
        struct = Struct(_Alone, task=task.build(), observation=observation, action=action, reward=0.0, **flags)
        self._memory = memory = Memory([(struct, range(1))], seed)
        self._main, self._action = compiled(struct.layout, "boolean"), memory["action"]
        return memory

    def _apply_change(self, memory: Memory) -> None:
        if self._steps in self.task.phases:
            change_task(memory, slice(0, 1), self.task.phases[self._steps])

    def _shown(self, observation: Any) -> Any:
        if self.task.observed:
            return np.array(observation)
        if not 0 <= observation < self.task.states:
            raise InputError(f"{type(self.task).__name__} gave an observation outside 0 to {self.task.states - 1}")
        return observation

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if (memory := self._memory) is None or seed is not None:
            memory, self._steps = self._begin_run(int(self.np_random.integers(2**63)) if seed is None else seed), 0
            self._apply_change(memory)
        self._in_episode = True
        return self._shown(self._main(memory.words, True)[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if (memory := self._memory) is None or not self._in_episode:
            raise gymnasium.error.ResetNeeded("call reset before the first step, and after an episode has ended")
        # Compiled code checks no indices.
        if self.task.observed:
            self._action[:] = action
        elif action in range(self.task.actions):
            self._action[0] = action
        else:
            raise InputError(f"action = {action!r}; expected a whole number from 0 to {self.task.actions - 1}")
        observation, reward, terminated, truncated, success = self._main(memory.words, False)
        self._steps, self._in_episode = self._steps + 1, not (terminated or truncated)
        self._apply_change(memory)
        info = {}
        if not self._in_episode:
            info = {name: memory[f"task.{name}"].item() for name in self.task.episode_fields} | {"is_success": success}
        return self._shown(observation), reward, terminated, truncated, info

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("_main", "_action")}
        return state | {"_memory": self._memory and self._memory.saved()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_memory"]:
            self._begin_run(0).restore(state["_memory"])
