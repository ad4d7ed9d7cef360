"""`tf.saved_model.SaveOptions`."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tensorbrook.saving.checkpoints.checkpoint import CheckpointOptions


class VariablePolicy(enum.Enum):
    """What a SavedModel records of where its variables are."""

    NONE = None
    SAVE_VARIABLE_DEVICES = "save_variable_devices"
    EXPAND_DISTRIBUTED_VARIABLES = "expand_distributed_variables"


@dataclass
class SaveOptions:
    """Options for `tf.saved_model.save`."""

    namespace_whitelist: Sequence[str] | None = None
    save_debug_info: bool = False
    function_aliases: Mapping[str, Any] | None = None
    experimental_debug_stripper: bool = False
    experimental_io_device: str | None = None
    experimental_variable_policy: Any = None
    experimental_custom_gradients: bool = True
    experimental_image_format: bool = False
    experimental_skip_saver: bool = False
    experimental_sharding_callback: Any = None
    extra_tags: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.namespace_whitelist, list | None):
            raise TypeError(f"`namespace_whitelist` must be a list of strings, got {self.namespace_whitelist!r}")
        for name in ("save_debug_info", "experimental_debug_stripper", "experimental_image_format"):
            if getattr(self, name):
                raise NotImplementedError(f"`{name}` is not supported")
        # The variables are written as a checkpoint, which has the same limits.
        CheckpointOptions(
            self.experimental_io_device, experimental_sharding_callback=self.experimental_sharding_callback
        )
        policy = self.experimental_variable_policy
        self.experimental_variable_policy = VariablePolicy(policy.lower() if isinstance(policy, str) else policy)
        self.function_aliases = self.function_aliases or {}
