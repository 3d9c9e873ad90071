"""What can be recorded of a setup, by name, and where each thing is found."""

from typing import NamedTuple

from neuromod.circuit.model import READOUTS, dotted
from neuromod.engine.setup import Setup
from neuromod.kernels.layout import Layout

SUMMARIES = ("final_reward", "final_alpha", "final_beta", "final_gamma", "solved", "time_to_solution")


class Source(NamedTuple):
    path: str
    unit: str = "1"


def sampled(setup: Setup, layout: Layout) -> dict[str, Source]:
    """The numbers that can be kept at the end of each recording interval."""
    model = setup.circuit.model
    found = {"reward": Source("mean_reward")}
    found |= {name: Source(f"agent.{name}") for name in READOUTS}
    found |= {"td_error": Source("signals.td_error"), "choice_probability": Source("choice_probability")}
    found["action"] = Source("policy.action")
    if "agent.value" in layout.paths:
        found["value"] = Source("agent.value")
    if not setup.task.observed:
        found["observation"] = Source("observation")
    for name, variable in (model.variables | model.measures).items():
        found[dotted(name)] = Source(f"circuit.observed_{name}", variable.unit)
    for path, field in layout.paths.items():
        if field.kind == "number" and path.startswith(("task.", "agent.")):
            found[path] = Source(path)
        elif field.kind == "number" and path.startswith("circuit.hook"):
            found[path.replace("circuit.hook", "interventions.")] = Source(path)
    return found


def per_episode(setup: Setup) -> dict[str, Source]:
    found = {name: Source(name) for name in ("episode_return", "episode_success", "episode_steps")}
    return found | {f"episode_{name}": Source(f"task.{name}") for name in setup.task.episode_fields}


def default_names(setup: Setup) -> list[str]:
    """Reward, the meta-parameters, and what each population sends to others."""
    baseline = ["reward_baseline"] * ("reward_baseline" in setup.circuit.readouts)
    return ["reward", *setup.agent.meta_parameters(), *baseline, *map(dotted, setup.circuit.model.outputs)]
