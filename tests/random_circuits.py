"""Circuit files drawn at random, which use every part of the format and stay finite."""

from hypothesis import strategies as st

SIGNALS = ["reward / 15", "tanh(td_error)", "choice_probability", "tanh(value_variance)"]
FORMS = [
    "{0} + {1}",
    "{0} - {1}",
    "{0} * {1}",
    "{0} / (2 + cos({1}))",
    "{0} / 3 * {1} / 7",
    "-{0}**2",
    "exp(-abs({0}))",
    "log(2 + sin({0}))",
    "sqrt(1 + {0}**2)",
    "clip({0}, -0.3, 0.6)",
    "int({0} > 0.123) * {1}",
    "int({0} > 0.123 and not {1} > 0.234)",
    "floor({0} + 0.321)",
    "({0} + 0.1234) % 0.7",
    "expm1(arctan({0}))",
]


def expressions(names):
    def combined(inner):
        return st.builds(lambda form, a, b: form.format(f"({a})", f"({b})"), st.sampled_from(FORMS), inner, inner)

    return combined(st.sampled_from(names) | combined(st.sampled_from(names)))


@st.composite
def circuits(draw, populations=4):
    lines = ['parameters = { gain = 0.7, tau = "5*second" }']
    for number in range(populations):
        method = draw(st.sampled_from(["euler", "exponential_euler", "rk2", "rk4"]))
        given = [*SIGNALS, "input", "kick", "kick_ends", "gain", "sin(t / tau)", "dt / tau", "initial_gamma", "0.5"]
        # Exponential Euler needs linear equations.
        states = [] if method == "exponential_euler" else ["x", "y / Hz"]
        lines += [
            f"[populations.p{number}]",
            f'method = "{method}"',
            f"substeps = {draw(st.sampled_from([1, 3]))}",
            f'parameters.gain = "{draw(st.sampled_from(["gain", "2 * gain", "-0.4"]))}"',
            f'noise.kick = {{ sd = 0.5, hold = "{draw(st.integers(1, 9))} * dt" }}',
            f"initial.x = {draw(st.sampled_from([0, 0.1]))}",
            draw(st.sampled_from(["bounds.x = { min = -0.1, max = 0.2 }", "bounds.y.min = 0", ""])),
            'equations = """',
            "input : 1",
            f"push = tanh({draw(expressions(given + states))}) : 1",
            "dx/dt = (0.5 * push - x) / tau : 1",
            f"dy/dt = (0.5 * Hz * (x + tanh({draw(expressions(given))})) - y) / (2 * tau) : Hz",
            f"out = tanh({draw(expressions([*given, 'push', 'x', 'y / Hz']))}) : 1",
            '"""',
        ]
    for target in range(populations):
        # A derived variable may only feed forward, or there would be an algebraic loop.
        sources = [(f"p{n}.x", "gain") for n in range(populations)] + [
            (f"p{n}.y", "-0.1 * tau") for n in range(populations)
        ]
        sources += [(f"p{n}.out", "0.3") for n in range(target)] * 4
        for source, weight in draw(st.lists(st.sampled_from(sources), min_size=min(target, 1), max_size=3)):
            lines += ["[[projections]]", f'from = "{source}"', f'to = "p{target}.input"', f'weight = "{weight}"']
    anywhere = [f"p{n}.{name}" for n in range(populations) for name in ("x", "out", "input", "gain")] + SIGNALS
    lines += [
        "[readouts]",
        *(f'{name} = "0.5 + 0.4 * tanh({draw(expressions(anywhere))})"' for name in ("alpha", "beta")),
    ]
    return "\n".join([*lines, "[measures]", f'probe = "{draw(expressions(anywhere))}"'])
