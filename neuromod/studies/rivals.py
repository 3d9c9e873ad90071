"""What a circuit is compared with.

A circuit under test starts from the paper's starts A and B. A rival has the advantage of its own α, β, γ and
constants: the best that examples/search_constants.py found for it on the standard suite.
"""

from typing import Any, NamedTuple

from neuromod.agents import ALRP, IDBD


class Rival(NamedTuple):
    """Parameters of the learner, and a circuit as in an experiment file."""

    learner: dict[str, Any]
    circuit: dict[str, Any] | None = None


_START = {"alpha": 0.2, "beta": 3, "gamma": 0.95}
RIVALS = {
    "best fixed setting": Rival(_START),
    "schedule": Rival(_START, {"name": "schedule"}),
    "IDBD": Rival(_START | {"step_size": IDBD()}),
    "ALR-P": Rival(_START | {"step_size": ALRP()}),
    "Ishii 2002": Rival(_START, {"name": "ishii2002"}),
    "Thrun 1992": Rival(_START, {"name": "thrun1992"}),
    "reward-rate β": Rival(_START, {"name": "reward_rate", "beta_gain": 0.5}),
    "meta-meta": Rival(_START, {"name": "meta_meta"}),
}
