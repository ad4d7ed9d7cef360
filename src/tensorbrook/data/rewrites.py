"""Facts about plans that make a pipeline quicker. Each keeps the elements and their order."""

from __future__ import annotations

import dataclasses

from tensorbrook.core import dtypes
from tensorbrook.data.combining import Concatenate
from tensorbrook.data.plan import Plan
from tensorbrook.data.selecting import Repeat, Shard, Skip, Take
from tensorbrook.data.shuffling import Shuffle
from tensorbrook.data.sources import Gather, Range, Rows


def shuffle_positions(plan: Plan) -> Plan | None:
    """To shuffle rows is to shuffle their positions and then gather. A batch of them is then one gather."""
    return as_gather(plan) if isinstance(plan, Shuffle) else None


def as_gather(plan: Plan) -> Gather | None:
    """The plan as a gather, if it only picks rows from memory by their positions."""
    if isinstance(plan, Gather):
        return plan
    if isinstance(plan, Rows) and not plan.nested:
        return Gather(Range(0, plan.table.count, 1, dtypes.int64), plan.table)
    if isinstance(plan, Shuffle | Repeat | Take | Skip | Shard) and (inner := as_gather(plan.input)):
        return Gather(dataclasses.replace(plan, input=inner.positions), inner.table)
    return None


def merge_concatenations(plan: Plan) -> Plan | None:
    """A chain of concatenations is one, so that an element does not pass through every link."""
    if not isinstance(plan, Concatenate):
        return None
    return Concatenate([x for part in plan.inputs for x in (part.inputs if isinstance(part, Concatenate) else [part])])


def rewritten(plan: Plan) -> Plan:
    """A new plan, whose inputs have been rewritten already, in its quickest form."""
    for rule in (shuffle_positions, merge_concatenations):
        plan = rule(plan) or plan
    return plan
