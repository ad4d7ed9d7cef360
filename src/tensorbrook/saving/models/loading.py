"""`tf.saved_model.load`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tensorbrook.core.context import init_scope
from tensorbrook.lib.scopes import name_scope
from tensorbrook.saving.models import object_graph, sessions
from tensorbrook.saving.models.files import Folder
from tensorbrook.saving.models.library import ConfinedLibrary


@dataclass
class LoadOptions:
    """Options for loading. With `allow_file_access`, the model may write files, and read outside its folder."""

    allow_partial_checkpoint: bool = False
    experimental_io_device: str | None = None
    experimental_skip_checkpoint: bool = False
    experimental_variable_policy: Any = None
    experimental_load_function_aliases: bool = False
    allow_file_access: bool = False

    def __post_init__(self) -> None:
        for name in ("allow_partial_checkpoint", "experimental_skip_checkpoint", "experimental_load_function_aliases"):
            if getattr(self, name):
                raise NotImplementedError(f"`{name}` is not supported")
        if getattr(self.experimental_variable_policy, "value", self.experimental_variable_policy) is not None:
            raise NotImplementedError("`experimental_variable_policy` is not supported")
        if "/job:" in (device := self.experimental_io_device or "") and "/job:localhost" not in device:
            raise NotImplementedError(f"Files are read by this process, not on {device}")


def load(export_dir: Any, tags: Any = None, options: LoadOptions | None = None) -> Any:
    """The model in a folder: an object with the saved one's variables, functions and children, and `signatures`.

    `tags` chooses among the graphs of a TensorFlow 1 model that has several.
    """
    folder = Folder(export_dir, is_trusted=bool(options and options.allow_file_access))
    meta_graph = folder.meta_graph(tags)
    loader = object_graph.ObjectLoader if meta_graph.HasField("object_graph_def") else sessions.SessionLoader
    with init_scope(), name_scope(""), folder.damage():
        root = loader(folder, meta_graph).load()
    if hasattr(root, "__dict__"):
        info = meta_graph.meta_info_def
        vars(root).update(
            tensorflow_version=info.tensorflow_version, tensorflow_git_version=info.tensorflow_git_version
        )
    return root


def missing_ops(folder: Folder, meta_graph: Any) -> list[str]:
    """The ops for whose lack `load` would refuse a graph."""
    survey = object_graph.survey if meta_graph.HasField("object_graph_def") else sessions.survey
    with folder.damage():
        return survey(ConfinedLibrary(meta_graph.graph_def, folder), meta_graph).missing_ops()
