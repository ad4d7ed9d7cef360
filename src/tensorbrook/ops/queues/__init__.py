"""Queues of tensors, through which threads hand each other work."""
