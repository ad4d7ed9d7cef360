"""Mutable state."""

from tensorbrook.variables.variable import Variable, VariableAggregation, VariableSynchronization

__all__ = ["Variable", "VariableAggregation", "VariableSynchronization"]
