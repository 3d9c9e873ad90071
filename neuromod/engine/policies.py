"""How a block of runs turns observations into actions."""

import math
from typing import Any

from neuromod.kernels import Constant, Struct, Vector, exp, kernel, pick, stream
from neuromod.kernels.layout import Compiled
from neuromod.tasks import Task


class Softmax(Compiled):
    """Draws from exp(β · preference). The loops over runs are innermost, where they vectorise."""

    @kernel
    def choose(self, agent: Any, lanes: int) -> None:
        self.weigh(agent, lanes)
        self.draw(lanes)
        self.describe(agent, lanes)

    @kernel
    def weigh(self, agent: Any, lanes: int) -> None:
        for lane in range(lanes):
            run, best = self[lane], -math.inf
            for action in range(self.actions):
                run.weights[action] = preference = agent[lane].preference(run.observation, action)
                best = preference if preference > best else best
            run.best, run.total, run.last_weight = best, 0.0, 1.0
        # Measured from the best, no weight overflows, and the best has weight 1 even if β is infinite.
        # It needs no exponential, so its turn is used for the last action's.
        for action in range(self.actions - 1):
            for lane in range(lanes):
                run = self[lane]
                own, last = run.weights[action], run.weights[self.actions - 1]
                is_best = own == run.best
                gap = (last if is_best else own) - run.best
                scaled = agent[lane].beta * gap
                weight = exp(0.0 if gap == 0.0 else scaled)
                run.weights[action] = pick(is_best, 1.0, weight)
                # Arithmetic, because a conditional here becomes a masked store, which is slow on AMD processors.
                run.last_weight = is_best * weight + (1.0 - is_best) * run.last_weight
                run.total += run.weights[action]
        for lane in range(lanes):
            run = self[lane]
            run.weights[self.actions - 1] = run.last_weight
            run.total += run.last_weight

    @kernel
    def draw(self, lanes: int) -> None:
        for lane in range(lanes):
            run = self[lane]
            run.remaining, run.action = run.random.uniform() * run.total, 0
        for action in range(self.actions - 1):
            for lane in range(lanes):
                run = self[lane]
                run.remaining -= run.weights[action]
                run.action += run.remaining >= 0.0

    @kernel
    def describe(self, agent: Any, lanes: int) -> None:
        """What a circuit may read of the choice, where one does."""
        if self.needs_probability:
            for lane in range(lanes):
                self[lane].probability = self[lane].chance()
        if self.needs_variance:
            for lane in range(lanes):
                run, mean, square = self[lane], 0.0, 0.0
                for action in range(self.actions):
                    gap = agent[lane].preference(run.observation, action) - run.best
                    mean, square = mean + gap / self.actions, square + gap * gap / self.actions
                run.variance = max(square - mean * mean, 0.0)

    @kernel
    def chance(self) -> float:
        return self.weights[self.action] / self.total

    @kernel
    def observe(self, observation: int) -> bool:
        """Compiled code checks no indices, so a stray observation would write into another run's tables."""
        valid = (observation >= 0) & (observation < self.states)
        self.observation = pick(valid, observation, 0)
        return valid


class Direct(Compiled):
    """A continuous agent picks its own action, with certainty as far as a circuit can tell."""

    @kernel
    def choose(self, agent: Any, lanes: int) -> None:
        for lane in range(lanes):
            self[lane].action = agent[lane].act(self[lane].observation)

    @kernel
    def chance(self) -> float:
        return 1.0

    @kernel
    def observe(self, observation: Any) -> bool:
        self.observation = observation
        return True


def policy_struct(task: Task, needs_probability: bool = False, needs_variance: bool = False) -> Struct:
    common = {"probability": 1.0, "variance": 0.0}
    if task.observed:
        return Struct(Direct, observation=(0.0,) * len(task.observed), action=0.0, **common)
    return Struct(
        Softmax,
        observation=0,
        action=0,
        weights=Vector(task.actions),
        best=0.0,
        total=1.0,
        last_weight=1.0,
        remaining=0.0,
        random=stream(),
        states=int(task.states),
        actions=Constant(int(task.actions)),
        needs_probability=Constant(needs_probability),
        needs_variance=Constant(needs_variance),
        **common,
    )
