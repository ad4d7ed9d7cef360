"""The profiler: `session` starts and stops a `recording`, which `chrome` and `table` present."""
