"""Strategies: how a computation is replicated, and how the replicas' values are brought together."""
