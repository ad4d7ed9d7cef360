"""`tf.train.CheckpointManager`."""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable
from typing import Any

from tensorbrook.ops import filesystem
from tensorbrook.saving.checkpoints import bundle, state
from tensorbrook.saving.checkpoints.checkpoint import Checkpoint, CheckpointOptions


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes all but the latest `max_to_keep`.

    One in every `keep_checkpoint_every_n_hours` is kept for good. With `checkpoint_interval`, `save` does nothing until
    `step_counter` has moved on that far from the last save, or from `last_checkpoint_step`.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"`max_to_keep` must be positive or None, got {max_to_keep}")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("`checkpoint_interval` needs a `step_counter`")
        self.checkpoint, self.directory = checkpoint, filesystem.as_text(directory)
        self.checkpoint_interval, self._step_counter = checkpoint_interval, step_counter
        self._most, self._hours, self._init_fn = max_to_keep, keep_checkpoint_every_n_hours, init_fn
        self._prefix, self._last_step = posixpath.join(self.directory, checkpoint_name), last_checkpoint_step
        self._times: dict[str, float] = {}  # of the checkpoints that may be deleted, oldest first
        self._last_preserved, self.latest_checkpoint = time.time() - 1, None
        if found := state.get_checkpoint_state(self.directory):
            self.latest_checkpoint = found.model_checkpoint_path
            self._last_preserved = min(found.last_preserved_timestamp, time.time())
            times = zip(found.all_model_checkpoint_paths, found.all_model_checkpoint_timestamps, strict=False)
            self._times = {prefix: when for prefix, when in times if when > self._last_preserved}

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that it manages, oldest first. Those kept for good are left out."""
        return list(self._times)

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: CheckpointOptions | None = None
    ) -> str | None:
        """Save, numbered by `checkpoint_number` or else the save counter. Returns the prefix, or None if too soon."""
        step = None if self.checkpoint_interval is None else int(self._step_counter)
        if step is not None and self._last_step is not None:
            is_early = check_interval and step < self._last_step + (self.checkpoint_interval or 0)
            if step == self._last_step or is_early:
                return None
        count = self.checkpoint._count_a_save()
        number = count if checkpoint_number is None else int(checkpoint_number)
        prefix = self.checkpoint.write(f"{self._prefix}-{number}", options)
        times = {other: when for other, when in self._times.items() if other != prefix} | {prefix: time.time()}
        preserved, doomed = self._last_preserved, []
        for old in list(times)[: -self._most] if self._most else ():
            when = times.pop(old)
            if self._hours and when - preserved >= 3600 * self._hours:
                preserved = when
            else:
                doomed.append(old)
        state.record(self.directory, times, preserved)  # first, so that it never names what has gone
        self._times, self._last_preserved, self.latest_checkpoint, self._last_step = times, preserved, prefix, step
        for old in doomed:
            bundle.remove(old)
        return prefix

    def restore_or_initialize(self) -> str | None:
        """Restore the latest checkpoint and return its prefix; or, with none, call `init_fn` and return None."""
        if self.latest_checkpoint is not None:
            self.checkpoint.restore(self.latest_checkpoint)
            if self.checkpoint_interval is not None:
                self._last_step = int(self._step_counter)
        elif self._init_fn is not None:
            self._init_fn()
        return self.latest_checkpoint

    def sync(self) -> None:
        """Wait for saves to finish, which they have."""
