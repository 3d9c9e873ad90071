"""Seeded damage to circuit and maze files gives a working part or a short error."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

import neuromod as nm

CIRCUIT = re.findall(r"\w+|\W", re.sub(r"(?m)#.*", "", nm.load_circuit("sarazin2018").text))
MAZE = list("S..1.\n.##..\n...2G\n")
_SCRAPS = ["", "0", "-1", "1e308", "9**9**9", "inf", "nan", "dt", "t", "Hz", "rate", "sigma", "mu", "true", "exp", "é"]
_SCRAPS += [*"\"'[]{}()=.,:*/-#\n\0", "**", "[[", '"""', "(" * 200, "__import__('os')", "lambda: 0"]


def damaged(tokens, scraps):
    edits = st.dictionaries(st.integers(0, len(tokens) - 1), st.sampled_from(scraps), min_size=1, max_size=3)
    return edits.map(lambda chosen: "".join(chosen.get(place, token) for place, token in enumerate(tokens)))


def works_or_says_why(make):
    try:
        plan = make().plan
    except nm.InputError as error:
        assert 0 < len(str(error)) < 600
    else:
        assert "reward" in plan.units


@settings(max_examples=150)
@given(damaged(CIRCUIT, _SCRAPS))
def test_circuits(text):
    works_or_says_why(lambda: nm.Experiment(task="Ring", agent="QLearning", circuit=nm.parse_circuit(text), steps=9))


@settings(max_examples=150)
@given(damaged(MAZE, [*'SG#.19 ,;\t\r\n\0é"', "", "\n\n"]))
def test_mazes(text):
    works_or_says_why(lambda: nm.Experiment(task=nm.tasks.Maze(text, {1: 1, 2: 0.5}), agent="QLearning", episodes=9))
