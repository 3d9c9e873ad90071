"""A circuit's equations and parameters as text to read."""

from collections.abc import Iterator

from neuromod.circuit.circuit import Circuit
from neuromod.circuit.expressions import rename
from neuromod.circuit.model import Model, dotted, population_of


def local(expression: str, population: str) -> str:
    """An expression as it reads from within a population."""
    return rename(expression, lambda name: dotted(name.removeprefix(f"{population}__")))


def parameter_rows(circuit: Circuit) -> list[tuple[str, str, str]]:
    """Name, value and meaning, leaving out populations' unchanged copies of shared parameters."""
    rows = []
    for name, parameter in circuit.model.parameters.items():
        setting = circuit.settings.get(dotted(name))
        if setting is not None:
            rows.append(
                (dotted(name), f"{setting:.12g}" + f" * {parameter.unit}" * (parameter.unit != "1"), parameter.about)
            )
        elif parameter.expression != name.partition("__")[2]:
            rows.append((dotted(name), local(parameter.expression, population_of(name)), parameter.about))
    return rows


def _population_lines(model: Model, population: str) -> Iterator[str]:
    for name in model.members(population, "state", "derived", "input", "noise"):
        variable, short = model.variables[name], local(name, population)
        if variable.role == "noise":
            sd, hold = (local(text, population) for _, text in model.noise[name])
            yield f"{short} ~ normal(0, {sd}), redrawn every {hold}"
            continue
        if (spiking := model.spiking.get(population)) and spiking.counted and name == spiking.decoded:
            yield f"{short} = spikes in the last step / dt : Hz"
            continue
        left = f"d{short}/dt" if variable.role == "state" else short
        right = local(model.definition(name), population)
        flag = " (unless refractory)" * variable.unless_refractory
        yield f"{left} = {right} : {variable.unit}{flag}" + f"  # {variable.about}" * bool(variable.about)
        if name in model.initial:
            yield f"    starts at {local(model.initial[name], population)}"
        if bounds := model.bounds.get(name):
            lowest, highest = local(bounds.min or "-inf", population), local(bounds.max or "inf", population)
            yield f"    stays within [{lowest}, {highest}]"
    if spiking := model.spiking.get(population):
        yield f"each of {spiking.neurons:,} neurons spikes when {local(spiking.threshold, population)}"
        yield from (f"    then {local(name, population)} = {local(value, population)}" for name, value in spiking.reset)
        if spiking.refractory:
            yield f"    and is refractory for {local(spiking.refractory, population)}"


def as_text(circuit: Circuit) -> str:
    model = circuit.model
    lines = [f"{circuit.name}: {model.about}".rstrip(": "), "", "Parameters"]
    lines += [f"  {name} = {value}" + f"  # {about}" * bool(about) for name, value, about in parameter_rows(circuit)]
    for name, population in model.populations.items():
        method = population.method + f", {population.substeps} sub-steps" * (population.substeps > 1)
        lines += ["", f"{name} ({method}): {population.about}".rstrip(": ")]
        lines += [f"  {line}" for line in _population_lines(model, name)]
    lines += [
        "",
        "Wiring",
        *(f"  {source} → {', '.join(targets)}" for source, targets in circuit.graph.adj.items() if targets),
    ]
    lines += ["", "Read-outs", *(f"  {name} = {dotted(model.readouts[name])}" for name in circuit.readouts)]
    if model.measures:
        lines += ["", "Measures", *(f"  {name} = {dotted(m.expression)}" for name, m in model.measures.items())]
    return "\n".join(lines)
