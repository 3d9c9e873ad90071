"""The closed loop of task, agent and circuit, compiled for blocks of runs."""
