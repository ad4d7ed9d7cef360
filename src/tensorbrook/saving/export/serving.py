"""A SavedModel's main graph, which sessions and servers run: its state, signatures, initialisation and saver."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest
from tensorbrook.core.dtypes import DType
from tensorbrook.core.spec import spec_of
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.core.trackable import VARIABLE_VALUE
from tensorbrook.lib.resources import Asset, TrackableResource
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.lib.tensor_proto import make_tensor_proto
from tensorbrook.ops import filesystem
from tensorbrook.saving.attr_values import shape_proto
from tensorbrook.saving.checkpoints.objects import GRAPH_KEY, checkpoint_key
from tensorbrook.saving.export.library import ExportLibrary, Written, write_call
from tensorbrook.saving.export.objects import ModelObjects
from tensorbrook.saving.export.traces import Signature
from tensorbrook.saving.graph_writer import NodeWriter, program_order
from tensorbrook.saving.models.structures import encode_spec
from tensorbrook.variables import Variable

_INIT_OP = "__saved_model_init_op"


class ServingGraph:
    """Writes the nodes of a `MetaGraphDef`, whose objects and functions are there already."""

    def __init__(self, meta_graph: Any, objects: ModelObjects, library: ExportLibrary) -> None:
        self._meta, self._objects, self._library = meta_graph, objects, library
        self._writer = NodeWriter(meta_graph.graph_def.node, library, {})
        self._tensors: dict[int, str] = {}  # by node, what the functions that captured it are given
        self._asset_feeds: list[str] = []
        self._fed_paths: dict[str, str] = {}  # the placeholder behind each read of an asset's path
        self.assets: dict[str, str] = {}  # the file to copy, by its name in the model
        for number in range(len(objects.graph.nodes)):
            self._tensor(number)

    def _tensor(self, number: int) -> str:
        if number not in self._tensors:
            node, saved = self._objects.graph.nodes[number], self._meta.object_graph_def.nodes[number]
            name = ""
            if isinstance(node, Variable):
                name = self._variable(node.name.removesuffix(":0"), node.dtype, node.shape.as_dims)
            elif isinstance(node, EagerTensor):
                name = saved.constant.operation = self._writer.constant("Const", node.array)
            elif isinstance(node, Asset):
                saved.asset.asset_file_def_index = len(self._meta.asset_file_def)
                name = self._asset(filesystem.as_text(node.asset_path))
            elif isinstance(node, TrackableResource):
                name = self._resource(self._function(number, "_create_resource"))
            self._tensors[number] = name
        return self._tensors[number]

    def _function(self, number: int, name: str) -> Written:
        return self._library.trace(self._objects.child(number, name).get_concrete_function())

    def _variable(self, name: str, dtype: DType, dims: Any) -> str:
        proto, (handle,) = self._writer.add("VarHandleOp", name, dtype=dtype, shape=dims)
        proto.attr["shared_name"].s = proto.name.encode()
        return handle

    def _read(self, handle: str, dtype: DType) -> str:
        return self._writer.add("ReadVariableOp", f"{handle}/Read", [handle], dtype=dtype)[1][0]

    def _assign(self, handle: str, value: str, dtype: DType) -> str:
        return f"^{self._writer.add('AssignVariableOp', f'{handle}/Assign', [handle, value], dtype=dtype)[0].name}"

    def _asset(self, path: str) -> str:
        """A loader feeds the path only when it initialises the model, so a variable keeps it."""
        name = own = posixpath.basename(path)
        for number in range(1, len(self.assets) + 2):
            if self.assets.setdefault(name, path) == path:
                break
            name = f"{own}{number}"
        _, (fed,) = self._writer.add("Placeholder", "asset_path_initializer", dtype=dtypes.string, shape=())
        self._meta.asset_file_def.add(filename=name, tensor_info={"name": f"{fed}:0"})
        handle = self._variable("asset_path", dtypes.string, ())
        self._asset_feeds.append(self._assign(handle, fed, dtypes.string))
        self._fed_paths[read := self._read(handle, dtypes.string)] = fed
        return read

    def _resource(self, creator: Written) -> str:
        """Its nodes are copied here, since a session keeps a resource for as long as the node that made it."""
        graph = creator.graph
        self._writer.names.update(zip(map(id, graph.inputs), self._bound(creator), strict=True))
        self._writer.write_all(graph.nodes, program_order(graph.nodes))
        return self._writer.name_of(graph.outputs[0])

    def _bound(self, function: Written) -> list[str]:
        return list(map(self._tensor, self._objects.bound_inputs(function)))

    def _call(self, function: Written, arguments: Sequence[str] = ()) -> tuple[Any, list[str]]:
        return write_call(self._writer, function, [*arguments, *self._bound(function)])

    def add_signature(self, key: str, signature: Signature) -> None:
        """Add a `SignatureDef`, with its placeholders and its call."""
        proto, fed = self._meta.signature_def[key], []
        proto.method_name = "tensorflow/serving/predict"
        for name, x in signature.inputs.items():
            op, given = "Placeholder", []
            if (default := signature.defaults.get(name)) is not None:
                proto.defaults[name].CopyFrom(make_tensor_proto(default))
                op, given = "PlaceholderWithDefault", [self._writer.constant("default", np.asarray(default))]
            fed += self._writer.add(op, f"{key}_{name}", given, dtype=x.dtype, shape=x.dims)[1]
            proto.inputs[name].CopyFrom(type(proto.inputs[name])(**_tensor_info(x, iter(fed[-1:]))))
        results = iter(self._call(self._library.signature(signature), fed)[1])
        for name, y in signature.outputs.items():
            proto.outputs[name].CopyFrom(type(proto.outputs[name])(**_tensor_info(y, results)))

    def add_initializer(self) -> None:
        """Add the node that takes the assets' paths and fills the resources."""
        done = list(self._asset_feeds)
        for number, node in enumerate(self._objects.graph.nodes):
            if isinstance(node, TrackableResource):
                function = self._function(number, "_initialize")
                # Now the paths are being fed, and their variables may not have them yet.
                given = [self._fed_paths.get(x, x) for x in self._bound(function)]
                done.append(f"^{write_call(self._writer, function, given)[0].name}")
        name = self._writer.add("NoOp", "init", done)[0].name
        self._meta.signature_def[_INIT_OP].outputs[_INIT_OP].name = name
        self._meta.signature_def[_INIT_OP].outputs[_INIT_OP].tensor_shape.unknown_rank = True
        self._meta.collection_def["saved_model_main_op"].node_list.value.append(name)

    def add_saver(self, object_graph: Any) -> None:
        """Add the nodes that write a checkpoint like the model's own, and that read one."""
        writer, graph = self._writer, self._objects.graph
        _, (prefix,) = writer.add("Placeholder", "saver_filename", dtype=dtypes.string, shape=())

        def naming(keys: list[str]) -> list[str]:
            columns = [key.encode() for key in keys], [b""] * len(keys)
            return [prefix, *(writer.constant("saver/names", np.array(column, object)) for column in columns)]

        owners: dict[int, dict[str, DType]] = {}
        values: list[str] = []
        for number, node in enumerate(graph.nodes):
            if isinstance(node, Variable):
                owners[number] = {VARIABLE_VALUE: node.dtype}
                values.append(self._read(self._tensors[number], node.dtype))
            elif state := self._objects.states.get(number):
                owners[number] = {name: state.read.structured_outputs[name].dtype for name in state.names}
                values += self._call(self._library.trace(state.read))[1]
        keys = [checkpoint_key(graph.paths[number], name) for number, held in owners.items() for name in held]
        types = [dtype for held in owners.values() for dtype in held.values()]
        inputs = [*naming([*keys, GRAPH_KEY]), *values, writer.constant("saver/objects", object_graph)]
        save, _ = writer.add("SaveV2", "saver/SaveV2", inputs, dtypes=[*types, dtypes.string])
        _, (saved,) = writer.add("Identity", "saver/save", [prefix, f"^{save.name}"], T=dtypes.string)

        restored = iter(writer.add("RestoreV2", "saver/RestoreV2", naming(keys), dtypes=types)[1] if keys else ())
        done = []
        for number, held in owners.items():
            given = [next(restored) for _ in held]
            if state := self._objects.states.get(number):
                done.append(f"^{self._call(self._library.trace(state.restore), given)[0].name}")
            else:
                done.append(self._assign(self._tensors[number], given[0], held[VARIABLE_VALUE]))
        saver = self._meta.saver_def
        saver.filename_tensor_name, saver.save_tensor_name = f"{prefix}:0", f"{saved}:0"
        saver.restore_op_name, saver.version = writer.add("NoOp", "saver/restore", done)[0].name, "V2"


def _tensor_info(value: Any, names: Any) -> dict[str, Any]:
    """The fields of a `TensorInfo`, for a tensor or a composite one whose parts have the next of `names`."""
    if not isinstance(value, Tensor | SparseTensor):
        parts = [_tensor_info(part, names) for part in nest.flatten(value, expand_composites=True)]
        return {"composite_tensor": {"type_spec": encode_spec(spec_of(value)), "components": parts}}
    found = [next(names) for _ in nest.flatten(value, expand_composites=True)]
    found = [name if ":" in name else f"{name}:0" for name in found]
    types = {"dtype": int(value.dtype), "tensor_shape": shape_proto(value.shape.as_dims)}
    fields = ("indices_tensor_name", "values_tensor_name", "dense_shape_tensor_name")
    return types | ({"name": found[0]} if len(found) == 1 else {"coo_sparse": dict(zip(fields, found, strict=True))})
