"""The parts of one closed loop, checked against each other and joined into one run's state."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from neuromod.agents import Agent
from neuromod.agents.base import Snapshot
from neuromod.circuit import Circuit
from neuromod.circuit.model import SIGNALS
from neuromod.engine.circuit_struct import circuit_struct, spike_counts
from neuromod.engine.hooks import Hook
from neuromod.engine.loop import Loop, Signals, WaitingLoop
from neuromod.engine.policies import policy_struct
from neuromod.kernels import Struct, Vector
from neuromod.tasks import Task


@dataclass(frozen=True)
class Setup:
    task: Task
    agent: Agent
    circuit: Circuit
    interventions: tuple[Hook, ...] = ()
    backend: str = "numba"

    def check(self, steps: int | None) -> None:
        """Raise InputError unless the parts fit together, for a run of `steps` if its length is known."""
        self.agent.check_fits(self.task)
        for hook in self.interventions:
            hook.check(self.task, self.circuit, steps, self.interventions)

    @cached_property
    def circuit_values(self) -> dict[str, Any]:
        return self.circuit.starting_values(self.agent.meta_parameters(), self.task.dt)

    @cached_property
    def snapshots(self) -> dict[str, Snapshot]:
        return self.agent.snapshots(self.task) | spike_counts(self.circuit)

    @cached_property
    def struct(self) -> Struct:
        """One run's state before its first step."""
        task, agent, model = self.task, self.agent, self.circuit.model
        policy = policy_struct(task, model.reads("choice_probability"), model.reads("value_variance"))
        observation, action = policy.values["observation"], policy.values["action"]
        fields: dict[str, Any] = {
            # The first slot, from which any other of the run is reached.
            "origin": Vector(1),
            "task": task.build(),
            "policy": policy,
            "agent": agent.build(task),
            "signals": Struct(Signals, **dict.fromkeys(SIGNALS, 0.0)),
            "observation": observation,
            **dict.fromkeys(("terminated", "truncated", "strayed"), False),
            **dict.fromkeys(("poison", "reward_sum", "episode_return"), 0.0),
            "circuit": circuit_struct(
                self.circuit, self.circuit_values, agent.meta_parameters(), self.interventions, task, self.backend
            ),
            **dict.fromkeys(("mean_reward", "choice_probability", "episode_steps", "episode_began"), 0.0),
            "absent": math.nan,
            **dict.fromkeys(("episode_success", "pause_each_episode"), False),
            **dict.fromkeys(("episode", "steps", "record_every", "next_sample", "sample"), 0),
        }
        if not agent.waits_for_next_action:
            return Struct(Loop, **fields)
        held = {"held_observation": observation, "held_action": action, "held_reward": 0.0, "waiting": False}
        return Struct(WaitingLoop, **fields, **held, imagined=policy_struct(task))
