"""The stages of a step, and the loop that chains them over a block of runs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromod.agents import Transition
from neuromod.kernels import clip, kernel
from neuromod.kernels.layout import Compiled

# The stages, in their order within a step. Python can ask for any of them alone.
START, PERTURB, MODULATE, ACT, STEP_TASK, LEARN, ADVANCE, RECORD, RESTART = (1 << stage for stage in range(9))
READ_OUT = PERTURB | MODULATE
WHOLE_STEP = READ_OUT | ACT | STEP_TASK | LEARN | ADVANCE | RECORD | RESTART

MAIN_ARGUMENTS = "int64, int64, int64, int64, int64[:, ::1], float64[:, :, :], int64[:, ::1], float64[:, :, ::1]"


class Signals(Compiled):
    """What a circuit can read of the last step."""


class Loop(Compiled):
    """One run's task, agent, policy and circuit. `self[lane]` is another run of the same block."""

    @kernel
    def main(
        self,
        lanes: int,
        stages: int,
        first: int,
        last: int,
        slots: NDArray[np.int64],
        samples: NDArray[np.float64],
        episode_slots: NDArray[np.int64],
        episodes: NDArray[np.float64],
    ) -> int:
        """Take the steps from `first` up to `last`, and return the step reached, which may be an earlier one."""
        # It never is more than the memory's width, but the compiler vectorises more if it knows.
        lanes = min(lanes, self.width())
        if stages & START:
            for lane in range(lanes):
                self[lane].restart()
        noise_due = 0.0
        for step in range(first, last):
            now = float(step)
            if stages & PERTURB:
                if now >= noise_due:
                    noise_due = math.inf
                    for lane in range(lanes):
                        noise_due = min(noise_due, self[lane].circuit.perturb(now))
                for lane in range(lanes):
                    self[lane].circuit.before_step(now)
            if stages & MODULATE:
                for lane in range(lanes):
                    self[lane].read_out(now)
            if stages & ACT:
                self.policy.choose(self.agent, lanes)
            if stages & STEP_TASK:
                for lane in range(lanes):
                    self[lane].step_task(now)
            if stages & LEARN:
                for lane in range(lanes):
                    self[lane].learn()
            if stages & ADVANCE:
                for lane in range(lanes):
                    self[lane].advance(now)
            if stages & RECORD and (step + 1 == self.next_sample or step + 1 == self.steps):
                self.record(lanes, step + 1, slots, samples)
            if stages & RESTART and self.end_episodes(lanes, now, episode_slots, episodes):
                return step + 1
        return last

    @kernel
    def width(self) -> int:
        """How many lanes lie between one of a run's slots and the next."""
        return self.origin.strides[0] // 8

    @kernel
    def restart(self) -> None:
        self.observe(self.task.reset())

    @kernel
    def observe(self, observation: Any) -> None:
        self.strayed |= not self.policy.observe(observation)

    @kernel
    def read_out(self, now: float) -> None:
        alpha, beta, gamma, reward_baseline = self.circuit.read_out(self.signals, now)
        self.agent.alpha = clip(alpha, 0.0, 1.0)
        self.agent.beta = clip(beta, 0.0, math.inf)
        self.agent.gamma = clip(gamma, 0.0, 1.0)
        self.agent.reward_baseline = reward_baseline

    @kernel
    def step_task(self, now: float) -> None:
        policy = self.policy
        observation, reward, terminated, truncated = self.task.step(policy.action)
        self.observation = policy.observation
        self.observe(observation)
        self.terminated, self.truncated = terminated, truncated
        self.signals.reward = reward
        self.reward_sum += reward
        self.episode_return += reward
        self.circuit.after_outcome(now, float(policy.action), reward)

    @kernel
    def transition(self, next_action: Any) -> Transition:
        reached, reward = self.policy.observation, self.signals.reward
        return Transition(
            self.observation, self.policy.action, reward, reached, next_action, self.terminated, self.truncated
        )

    @kernel
    def learn(self) -> None:
        self.signals.td_error = self.update(self.transition(self.policy.action))

    @kernel
    def update(self, step: Transition) -> float:
        td_error = self.circuit.teach(self.agent.td_error(step))
        self.agent.learn(step, td_error)
        return td_error

    @kernel
    def advance(self, now: float) -> None:
        signals = self.signals
        signals.choice_probability, signals.value_variance = self.policy.probability, self.policy.variance
        self.circuit.advance(signals, now)
        # This stays zero unless something was not finite, even for one step.
        self.poison += 0.0 * (signals.td_error + signals.reward)

    @kernel
    def end_episodes(self, lanes: int, now: float, slots: NDArray[np.int64], episodes: NDArray[np.float64]) -> bool:
        """Keep what is known of each episode that has ended and begin the next. Says whether to pause."""
        ended, pause = False, False
        for lane in range(lanes):
            ended |= self[lane].terminated | self[lane].truncated
        for lane in range(lanes if ended else 0):
            run = self[lane]
            if run.terminated or run.truncated:
                if run.episode < episodes.shape[2]:
                    run.episode_success = run.task.succeeded(run.terminated)
                    run.episode_steps = now + 1.0 - run.episode_began
                    run.keep(slots, episodes[:, lane, run.episode])
                    pause |= run.pause_each_episode or run.episode + 1 == episodes.shape[2]
                run.episode += 1
                run.episode_return, run.episode_began = 0.0, now + 1.0
                run.restart()
        return pause

    @kernel
    def record(self, lanes: int, steps_done: int, slots: NDArray[np.int64], samples: NDArray[np.float64]) -> None:
        now, length = float(steps_done), steps_done - (self.next_sample - self.record_every)
        for lane in range(lanes):
            run = self[lane]
            run.read_out(now)
            run.poison += run.circuit.observe(run.signals, now)
            run.poison += 0.0 * (run.agent.alpha + run.agent.gamma + min(run.agent.beta, 1.0))
            run.mean_reward, run.reward_sum = run.reward_sum / length, 0.0
            run.choice_probability = run.policy.chance()
        for lane in range(lanes):
            self[lane].keep(slots, samples[:, lane, self.sample])
        self.sample += 1
        self.next_sample += self.record_every

    @kernel
    def keep(self, slots: NDArray[np.int64], into: NDArray[np.float64]) -> None:
        """Copy some of this run's slots; each row of `slots` is a slot and whether it holds an integer."""
        for row in range(len(slots)):
            word = self[slots[row, 0] * self.width()].origin[0]
            value = float(np.float64(word).view(np.int64)) if slots[row, 1] else word
            into[row] = value if self.poison == 0.0 else math.nan


class WaitingLoop(Loop):
    """For an agent that learns from a transition only once it has chosen the next action."""

    @kernel
    def learn(self) -> None:
        action, td_error = self.policy.action, 0.0
        if self.waiting:
            held = self.held_observation, self.held_action, self.held_reward
            td_error = self.update(Transition(*held, self.observation, action, False, False))
        self.held_observation, self.held_action = self.observation, action
        self.held_reward, self.waiting = self.signals.reward, not (self.terminated or self.truncated)
        if not self.waiting:
            # No action follows in this episode, so draw the one that would have, and learn now.
            self.imagined.observation = self.policy.observation
            if not self.terminated:
                self.imagined.choose(self.agent, 1)
            td_error += self.update(self.transition(self.imagined.action))
        self.signals.td_error = td_error
