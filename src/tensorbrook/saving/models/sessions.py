"""Loading a TensorFlow 1 model: one graph, of which each signature is a part."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.context import init_scope
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import as_dtype
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.storage import Storage, has_value
from tensorbrook.core.tensor import EagerTensor, Tensor, wrap
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib.resources import Asset
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.sparse.tensor import SparseTensorSpec
from tensorbrook.saving.attr_values import dims_of
from tensorbrook.saving.graph_reader import Scope
from tensorbrook.saving.models import functions, objects, structures
from tensorbrook.saving.models.files import Folder
from tensorbrook.saving.models.functions import Definition, LoadedTrace
from tensorbrook.saving.models.library import ConfinedLibrary, ModelLibrary
from tensorbrook.saving.models.survey import Survey
from tensorbrook.saving.node_order import in_full, needed, producer
from tensorbrook.trace.builder import GraphBuilder, current_builder
from tensorbrook.variables import Variable

_INIT, _TRAIN = "__saved_model_init_op", "__saved_model_train_op"
_REFERENCE = 100  # added to a dtype's number


def signature_defs(meta_graph: Any) -> dict[str, Any]:
    """The signatures that can be called."""
    return {
        key: meta_graph.signature_def[key] for key in sorted(meta_graph.signature_def) if key not in (_INIT, _TRAIN)
    }


def tensor_names(infos: Iterable[Any]) -> list[str]:
    """The tensors behind some `TensorInfo` messages."""
    names: list[str] = []
    for info in infos:
        if info.HasField("coo_sparse"):
            parts = info.coo_sparse
            names += parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name
        else:
            names += tensor_names(info.composite_tensor.components) or [info.name]
    return names


def collection(meta_graph: Any, key: str) -> Any:
    """A `CollectionDef`, which is empty if the model lacks it."""
    return meta_graph.collection_def.get(key) or message_class("CollectionDef")()


def variable_defs(meta_graph: Any, key: str) -> list[Any]:
    """The `VariableDef` messages in a collection."""
    return list(map(message_class("VariableDef").FromString, collection(meta_graph, key).bytes_list.value))


def assets(meta_graph: Any, folder: Folder) -> dict[str, str]:
    """The path to feed to each tensor that names an asset."""
    old = (
        message_class("AssetFileDef").FromString(x.value)
        for x in collection(meta_graph, "saved_model_assets").any_list.value
    )
    return {in_full(x.tensor_info.name): folder.asset(x.filename) for x in meta_graph.asset_file_def or old}


def initializers(meta_graph: Any) -> list[str]:
    """The operations to run once the variables have been restored."""
    if _INIT in meta_graph.signature_def:
        return list(map(producer, tensor_names(meta_graph.signature_def[_INIT].outputs.values())))
    listed = (collection(meta_graph, key).node_list.value for key in ("saved_model_main_op", "legacy_init_op"))
    return list(map(producer, next(filter(None, listed), ())))


def survey(library: ConfinedLibrary, meta_graph: Any) -> Survey:
    """Of what it takes to set a model up and to run its signatures. The graph may have much else, for training."""
    nodes = list(meta_graph.graph_def.node)
    setting_up = [*initializers(meta_graph), *filter(None, [meta_graph.saver_def.restore_op_name])]
    used = {node.name: node for node in needed(nodes, setting_up)}
    for signature in signature_defs(meta_graph).values():
        fed = set(map(in_full, tensor_names(signature.inputs.values())))
        used.update((node.name, node) for node in needed(nodes, tensor_names(signature.outputs.values()), fed))
    return Survey(library, nodes=list(used.values()))


def _spec(info: Any, name: str) -> Any:
    if info.HasField("composite_tensor"):
        return structures.decode_spec(info.composite_tensor.type_spec)
    dims, dtype = (
        dims_of(info.tensor_shape) if info.HasField("tensor_shape") else None,
        as_dtype(info.dtype % _REFERENCE),
    )
    return SparseTensorSpec(dims, dtype) if info.HasField("coo_sparse") else TensorSpec(dims, dtype, name)


class SessionLoader:
    """Runs the graph's own operations to restore it, and makes functions of its parts."""

    def __init__(self, folder: Folder, meta_graph: Any) -> None:
        self._folder, self._meta_graph = folder, meta_graph
        self._library = ModelLibrary(meta_graph.graph_def, folder)
        self._nodes = list(meta_graph.graph_def.node)
        self._assets = {name: Asset(path) for name, path in assets(meta_graph, folder).items()}
        self._variables: dict[int, Variable] = {}  # by the `id` of the handle

    def load(self) -> Any:
        """An object with `signatures`, `variables`, `asset_paths` and `prune`."""
        meta_graph, saver = self._meta_graph, self._meta_graph.saver_def
        survey(self._library, meta_graph).require_support(self._folder.path)
        if saver.restore_op_name:
            self._run({saver.filename_tensor_name: convert(self._folder.checkpoint)}, [f"^{saver.restore_op_name}"])
        self._run({}, [f"^{name}" for name in initializers(meta_graph)])
        self._adopt_variables()
        root: Any = objects.LoadedObject()
        root.variables = list(self._variables.values())
        root.trainable_variables = [variable for variable in root.variables if variable.trainable]
        root.asset_paths = list(self._assets.values())
        root.tables = [
            objects.table_of(handle)
            for handle in self._library.resources.values()
            if isinstance(handle, EagerTensor) and not isinstance(handle.array, Storage)
        ]
        root.prune = self.prune
        root.signatures = objects.Signatures(
            {
                key: LoadedTrace(key, self._library, functools.partial(self._signature, signature))
                for key, signature in signature_defs(meta_graph).items()
            }
        )
        return root

    def _adopt_variables(self) -> None:
        """Each handle that now has a value gives way to that of a `tf.Variable`."""
        trainable = {producer(x.variable_name) for x in variable_defs(self._meta_graph, "trainable_variables")}
        for name, handle in self._library.resources.items():
            if isinstance(handle, EagerTensor) and isinstance(handle.array, Storage) and has_value(handle.array):
                shape = TensorShape(handle.array.type.element and handle.array.type.element.dims)
                variable = Variable(wrap(handle.array.read()), name in trainable, name=name, shape=shape)
                self._library.resources[name] = variable.handle
                self._variables[id(variable.handle)] = variable

    def _run(self, feeds: Mapping[str, Tensor], fetches: Sequence[str]) -> list[Tensor | None]:
        """Apply the nodes that are needed, in the current context. A fetch "^x" gives None."""
        fed: dict[str, Any] = {name: asset.asset_path for name, asset in self._assets.items()}
        fed.update((in_full(name), x) for name, x in feeds.items())
        fed.update({f"^{producer(name)}": None for name in fed})
        nodes = needed(self._nodes, fetches, fed)
        scope = Scope(self._library.read(nodes, fed), fed)
        results = [None if name.startswith("^") else scope.tensor(name) for name in fetches]
        builder = current_builder()
        for handle in builder.captured if builder else ():
            if id(handle) in self._variables:
                self._variables[id(handle)]._accessed()
        return results

    def _signature(self, signature: Any) -> Definition:
        specs = {key: _spec(signature.inputs[key], key) for key in sorted(signature.inputs)}
        outputs = {key: signature.outputs[key] for key in sorted(signature.outputs)}
        feeds, fetches = tensor_names(signature.inputs[key] for key in specs), tensor_names(outputs.values())
        layout = {key: _spec(info, key) if not info.name or info.dtype else None for key, info in outputs.items()}
        leaves = nest.flatten(layout, expand_composites=True)  # with None for an operation, which has no dtype
        fetches = [f"^{producer(name)}" if x is None else name for name, x in zip(fetches, leaves, strict=True)]

        def compute(inputs: list[Tensor]) -> Any:
            results = self._run(dict(zip(feeds, inputs, strict=True)), fetches)
            return nest.pack_sequence_as(layout, results, expand_composites=True)

        parameters = functions.implied_signature((), specs)
        return Definition(parameters, functions.by_parameter(parameters, (), specs), None, compute)

    def prune(self, feeds: Any, fetches: Any, name: str | None = None) -> LoadedTrace:
        """The function from some tensors of the graph to others, or to operations. Both are nests of names."""
        fed, wanted = nest.flatten(feeds), [x if ":" in x else f"^{x}" for x in nest.flatten(fetches)]
        present = {node.name for node in self._nodes}
        if unknown := [x for x in (*fed, *wanted) if producer(x) not in present]:
            raise KeyError(f"The graph has nothing called {unknown[0].removeprefix('^')!r}")
        used = needed(self._nodes, wanted, set(map(in_full, fed)))
        if unfed := [
            x.name for x in used if x.op == "Placeholder" and f"{x.name}:0" not in (*self._assets, *map(in_full, fed))
        ]:
            raise ValueError(f"These fetches also need the placeholders {unfed} to be fed")
        Survey(self._library, nodes=used).require_support(self._folder.path)

        def compute(inputs: list[Tensor]) -> Any:
            return nest.pack_sequence_as(fetches, self._run(dict(zip(fed, inputs, strict=True)), wanted))

        specs = self._specs_of(fed)
        parameters = functions.implied_signature(specs, {})
        definition = Definition(parameters, functions.by_parameter(parameters, specs, {}), None, compute)
        return LoadedTrace(name or "pruned", self._library, lambda: definition)

    def _specs_of(self, names: Sequence[str]) -> list[TensorSpec]:
        """Any tensor can be fed, and only applying the nodes before it tells its type."""
        with self._library.lock, init_scope(), GraphBuilder("types").tracing():
            tensors = self._run({}, names)
        return [
            TensorSpec(x.shape, x.dtype, producer(name))
            for name, x in zip(names, tensors, strict=True)
            if x is not None
        ]
