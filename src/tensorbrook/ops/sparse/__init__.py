"""Ops on sparse tensors, each of which they take as three operands: indices, values and a dense shape."""
