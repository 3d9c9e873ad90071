"""Small Markov decision processes of many kinds, from which the suites are made."""

from collections.abc import Callable, Iterable

import numpy as np

from neuromod.tasks import TabularMDP

# The chance, next state and reward of each thing that may follow an action in a state.
Outcomes = Callable[[int, int], Iterable[tuple[float, int, float]]]

_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


def tabulated(states: int, actions: int, outcomes: Outcomes) -> TabularMDP:
    transitions, paid = np.zeros((2, states, actions, states))
    for state, action in np.ndindex(states, actions):
        for chance, reached, reward in outcomes(state, action):
            transitions[state, action, reached] += chance
            paid[state, action, reached] += chance * reward
    return TabularMDP(transitions, np.divide(paid, transitions, out=paid, where=transitions > 0))


def rescaled(task: TabularMDP, scale: float = 1.0, offset: float = 0.0) -> TabularMDP:
    return task.replace(rewards=scale * task.rewards + offset, reward_noise=scale * task.reward_noise)


def ring(states: int, large_reward: float) -> TabularMDP:
    """`Ring` as arrays, so that it can be shifted and made noisy. It too starts half way round."""

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        step = 2 * action - 1
        wraps = not 0 <= (state + states // 2) % states + step < states
        yield 1, (state + step) % states, -step * large_reward if wraps else step

    return tabulated(states, 2, outcomes)


def grid(drawing: str, step: float = -1, goal: float = 0, pit: float = -10, slip: float = 0) -> TabularMDP:
    """Rows apart by spaces: # wall, . floor, G goal, X pit. The last two return to the start, at the top left."""
    cells = np.array([list(row) for row in drawing.split()])

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        for move, (down, right) in enumerate(_MOVES):
            row, column = divmod(state, cells.shape[1])
            reached = int(np.ravel_multi_index((row + down, column + right), cells.shape, mode="clip"))
            ends = {"G": (0, goal), "X": (0, pit), "#": (state, step)}.get(cells.flat[reached], (reached, step))
            yield slip / len(_MOVES) + (1 - slip) * (move == action), *ends

    return tabulated(cells.size, len(_MOVES), outcomes)


def open_grid(size: int, slip: float = 0) -> TabularMDP:
    return grid(" ".join(["." * size] * size)[:-1] + "G", slip=slip)


def chain(states: int) -> TabularMDP:
    """A wrong action returns to the start, and only the last right one pays."""

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        yield (1, (state + 1) % states, state == states - 1) if action == state % 2 else (1, 0, 0)

    return tabulated(states, 2, outcomes)


def river(states: int) -> TabularMDP:
    """Drifting down is sure and pays a little at the mouth. Swimming up often fails, and pays well at the source."""

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        down, up, top = max(state - 1, 0), min(state + 1, states - 1), state == states - 1
        return [(0.05, down, 0), (0.55, state, top), (0.4, up, top)] if action else [(1, down, 0.01 * (state == 0))]

    return tabulated(states, 2, outcomes)


def machine(states: int) -> TabularMDP:
    """A machine wears by chance and earns less as it does. Replacing it is costly."""

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        return [(1, 0, -12)] if action else [(0.6, state, 10 - state), (0.4, min(state + 1, states - 1), 10 - state)]

    return tabulated(states, 2, outcomes)


def two_step() -> TabularMDP:
    """A first choice usually leads to one of two pairs of arms. States 3 and 4 are a first choice after a win."""
    chances = {1: (0.3, 0.5), 2: (0.7, 0.4)}

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        if state in chances:
            return [(chances[state][action], state + 2, 1), (1 - chances[state][action], 0, 0)]
        return [(0.7, 1 + action, 0), (0.3, 2 - action, 0)]

    return tabulated(5, 2, outcomes)


def random_world(states: int, actions: int, successors: int, seed: int, noisy: bool = False) -> TabularMDP:
    """Each action leads to a few random states, for a standard normal reward.

    The reward belongs to the action, or if `noisy` to each transition. One action leads on to the next state,
    so that every state can be reached.
    """
    random = np.random.default_rng(seed)
    onward = random.integers(actions, size=states)

    def outcomes(state: int, action: int) -> Iterable[tuple[float, int, float]]:
        reached = random.permutation(states)[:successors]
        reached[0] = (state + 1) % states if action == onward[state] else reached[0]
        rewards = np.resize(random.normal(size=successors if noisy else 1), successors)
        return zip(random.dirichlet(np.ones(successors)), reached, rewards, strict=True)

    return tabulated(states, actions, outcomes)
