"""Circuits as Brian2 networks: in closed loop with our tasks and agents, or inside a user's own network."""

from neuromod.circuit.brian import brian2

# Before any module here imports it in the usual way.
brian2()
