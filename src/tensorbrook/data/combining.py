"""Plans with several inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tensorbrook.data.chunks import Chunk
from tensorbrook.data.plan import INFINITE, UNKNOWN, Cursor, Plan, Reader, another_pipeline, invalid


class _Combining(Cursor):
    def __init__(self, plans: list[Plan]) -> None:
        self.inputs = list(map(Reader, plans))

    def state(self) -> dict[str, Any]:
        return super().state() | {"inputs": [reader.state() for reader in self.inputs]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if len(state["inputs"]) != len(self.inputs):
            raise another_pipeline("it combines another number of datasets")
        for reader, kept in zip(self.inputs, state["inputs"], strict=True):
            reader.restore(kept)


@dataclass(eq=False)
class Zip(Plan):
    """The inputs side by side, up to the end of the shortest."""

    inputs: list[Plan]

    def cardinality(self) -> int:
        known = {plan.cardinality() for plan in self.inputs}
        return UNKNOWN if UNKNOWN in known else min(known - {INFINITE}, default=INFINITE)

    def open(self) -> Cursor:
        return _Zipping(self.inputs)


class _Zipping(_Combining):
    def read(self, limit: int) -> Chunk | None:
        failures = {}
        for reader in self.inputs:
            try:
                if not reader.has_next(limit):
                    return None
                limit = min(limit, reader.at_hand)
            except Exception as error:
                failures[reader], limit = error, 1
        # After an error the others lose an element too, so that the rest still pair up.
        chunks = [chunk for reader in self.inputs if reader not in failures and (chunk := reader.read(limit))]
        if failures:
            raise failures.pop(next(iter(failures)))
        return Chunk(limit, [column for chunk in chunks for column in chunk.columns])


@dataclass(eq=False)
class Concatenate(Plan):
    """The inputs, one after another."""

    inputs: list[Plan]

    def cardinality(self) -> int:
        known = [plan.cardinality() for plan in self.inputs]
        return INFINITE if INFINITE in known else UNKNOWN if UNKNOWN in known else sum(known)

    def open(self) -> Cursor:
        return _Concatenating(self.inputs)


class _Concatenating(_Combining):
    saved = ("current",)
    current = 0

    def read(self, limit: int) -> Chunk | None:
        while self.current < len(self.inputs):
            if chunk := self.inputs[self.current].read(limit):
                return chunk
            self.current += 1
        return None


@dataclass(eq=False)
class Choose(Plan):
    """Each element comes from the input whose number `choices` gives."""

    choices: Plan
    inputs: list[Plan]
    stops_on_empty: bool

    def cardinality(self) -> int:
        is_endless = all(plan.cardinality() == INFINITE for plan in (self.choices, *self.inputs))
        return INFINITE if is_endless else UNKNOWN

    def open(self) -> Cursor:
        return _Choosing(self)


class _Choosing(_Combining):
    saved = ("choices", "has_ended")

    def __init__(self, plan: Choose) -> None:
        self.choices, self.stops_on_empty = Reader(plan.choices), plan.stops_on_empty
        super().__init__(plan.inputs)
        self.has_ended = [False] * len(self.inputs)

    def read(self, limit: int) -> Chunk | None:
        while not (any if self.stops_on_empty else all)(self.has_ended) and (choice := self.choices.next()):
            if not 0 <= (at := int(choice[0])) < len(self.inputs):
                raise invalid(
                    f"Selector index out of range: {at} is not the number of one of {len(self.inputs)} datasets"
                )
            if chunk := self.inputs[at].read(1):
                return chunk
            self.has_ended[at] = True
        return None
