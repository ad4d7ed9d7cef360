"""Loop primitives: the few array operations, on static shapes, to which every op is lowered."""

from tensorbrook.prim.arithmetic import (
    bitcast,
    cast,
    check,
    equal,
    iota,
    map_,
    maximum,
    minimum,
    not_equal,
    select,
)
from tensorbrook.prim.control import loop, switch
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.movement import (
    assemble,
    broadcast_to,
    concatenate,
    full,
    gather,
    pad,
    reshape,
    scatter,
    slice_,
    transpose,
    view,
)
from tensorbrook.prim.reduction import contract, reduce
from tensorbrook.prim.values import Cell, Value, literal_value

__all__ = [
    "Cell",
    "Layout",
    "Value",
    "assemble",
    "bitcast",
    "broadcast_to",
    "cast",
    "check",
    "concatenate",
    "contract",
    "equal",
    "full",
    "gather",
    "iota",
    "literal_value",
    "loop",
    "map_",
    "maximum",
    "minimum",
    "not_equal",
    "pad",
    "reduce",
    "reshape",
    "scatter",
    "select",
    "slice_",
    "switch",
    "transpose",
    "view",
]
