"""AutoGraph: Python's control flow, turned into graph control flow wherever it depends on a tensor.

`source` finds a function's syntax tree, `jumps` and `flow` prepare it, and `rewrite` puts hooks around its statements.
The statements stay where they were, in the function's own frame, so with no tensor in a condition they run as they
always did. With one, the hooks (`branches`, `loops`, `operators`) run them inside a new graph, and swap the variables'
values through their closure cells. `calls` converts whatever converted code calls.
"""
