"""The public functions, by domain."""
