"""What blocks that return to Python at every step have in common."""

from collections.abc import Iterator
from threading import RLock

from neuromod.engine.block import Block

# Brian2 is not thread-safe and an environment need not be. Threads would only fight for the interpreter anyway.
_one_at_a_time = RLock()


class PythonBlock(Block):
    def follow(self, goals: Iterator[int]) -> None:
        with _one_at_a_time:
            self.lead(goals)

    def lead(self, goals: Iterator[int]) -> None:
        """`follow`, while no other such block runs."""
        super().follow(goals)
