"""A block of runs whose task is a Gymnasium environment."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from neuromod.engine import loop
from neuromod.errors import InputError
from neuromod.interop.gym.spaces import every_action, numbering
from neuromod.interop.gym.task import GymnasiumTask
from neuromod.interop.python_block import PythonBlock, one_at_a_time
from neuromod.kernels.random import first_counters

_CHOOSING = loop.READ_OUT | loop.ACT
_RUN_STEPS_BETWEEN_PAUSES = 5_000


class GymBlock(PythonBlock):
    """Between the compiled choice of an action and the compiled task, Python steps each run's environment."""

    def take(self, stages: int, count: int = 1) -> int:
        if stages & loop.START:
            with one_at_a_time:
                self._open()
        if not stages & loop.STEP_TASK:
            return super().take(stages, count)
        super().take(stages & _CHOOSING)
        self._step_environments()
        return super().take(stages & ~_CHOOSING)

    def steps_until(self, last: int) -> int:
        for _ in range(min(last - self.step, 1 + _RUN_STEPS_BETWEEN_PAUSES // self.memory.lanes)):
            self.step = self.take(loop.WHOLE_STEP)
            if self._an_episode_ended and self.episode_calls_for_pause():
                break
        return self.step

    def follow(self, goals: Iterator[int]) -> None:
        try:
            super().follow(goals)
        finally:
            for environment, *_ in self._runs:
                environment.close()

    def _open(self) -> None:
        memory, self._runs = self.memory, list[tuple[Any, ...]]()
        self._chosen, self._return = memory["policy.action"], memory["episode_return"]
        self._first, self._success = memory["task.first"], memory["task.success"]
        self._outcome = [memory[f"task.{name}"] for name in ("reached", "paid", "terminated", "truncated")]
        for setup, runs in self.groups:
            task = cast(GymnasiumTask, setup.task)
            for seed in first_counters(self.schedule.seed, np.array(runs), "environment").tolist():
                made = task.make()
                number = numbering(made.observation_space, task.bins).number
                self._first[len(self._runs)] = number(made.reset(seed=seed)[0])
                self._runs.append(
                    (made, every_action(made.action_space), number, getattr(made.spec, "reward_threshold", None))
                )
        if len({id(made.unwrapped) for made, *_ in self._runs}) < len(self._runs):
            raise InputError("GymnasiumTask: the function gave one environment twice; it must make a new one each time")

    def _step_environments(self) -> None:
        reached, paid, terminations, truncations = self._outcome
        self._an_episode_ended = False
        for lane, chosen in enumerate(self._chosen.tolist()):
            environment, actions, number, threshold = self._runs[lane]
            observation, reward, terminated, truncated, info = environment.step(actions[chosen])
            reached[lane], paid[lane] = number(observation), reward
            terminations[lane], truncations[lane] = terminated, truncated
            if terminated or truncated:
                by_default = terminated if threshold is None else self._return[lane] + reward >= threshold
                self._success[lane] = info.get("is_success", by_default)
                self._first[lane] = number(environment.reset()[0])
                self._an_episode_ended = True
