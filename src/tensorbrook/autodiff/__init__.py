"""Derivatives: the tape, tangents, custom gradients, and the derivatives of whole graphs."""
