"""`Dataset.save` and `Dataset.load`, in version 2 of TensorFlow's format, so that each reads what the other wrote.

    dataset_spec.pb                        the specs of an element
    snapshot.metadata                      the version, the number of elements, and the run that is complete
    RUN/00000000.shard/00000000.snapshot   a TFRecord file, with a `TensorProto` for each leaf of each element

A sparse or ragged leaf is a variant tensor that wraps its parts.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import posixpath
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, errors, nest, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import NDArray
from tensorbrook.data import arguments, composed, elements, files
from tensorbrook.data.chunks import Chunk, Element
from tensorbrook.data.dataset import Dataset
from tensorbrook.data.experimental import assert_cardinality
from tensorbrook.data.ops import make_plan
from tensorbrook.data.plan import Cursor, Plan, Reach, Reader, invalid
from tensorbrook.data.sources import Rows
from tensorbrook.lib import gfile
from tensorbrook.lib.io import tensors, wire
from tensorbrook.lib.io.files import as_paths
from tensorbrook.lib.io.records import TFRecordWriter
from tensorbrook.lib.io.streams import COMPRESSIONS
from tensorbrook.lib.ragged.tensor import RaggedTensorSpec
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.sparse.tensor import SparseTensorSpec
from tensorbrook.ops import filesystem
from tensorbrook.ops.checksums import varint
from tensorbrook.saving.models import structures

_VERSION = 2
_SPEC, _METADATA = "dataset_spec.pb", "snapshot.metadata"


class _Leaf:
    """One leaf of an element, as one record."""

    def __init__(self, spec: Any) -> None:
        if not isinstance(spec, TensorSpec | SparseTensorSpec | RaggedTensorSpec):
            raise TypeError(f"Only dense, sparse and ragged tensors can be saved, got {spec}")
        self.spec, self.types = spec, elements.types_of(spec)
        self.stored = spec.dtype if isinstance(spec, TensorSpec) else dtypes.variant

    def encode(self, parts: list[NDArray]) -> bytes:
        if isinstance(self.spec, TensorSpec):
            return tensors.to_bytes(parts[0])
        variant, protos = message_class("VariantTensorDataProto"), list(map(tensors.as_proto, parts))
        if isinstance(self.spec, SparseTensorSpec):
            wrapped, dims = [variant(type_name="tensorflow::Tensor", tensors=[x]) for x in protos], [{"size": 3}]
        else:
            wrapped, dims = [variant(type_name="RaggedTensorVariant", tensors=[*protos[1:], protos[0]])], []
        strings = [x.SerializeToString() for x in wrapped]
        content = b"".join([*(varint(len(x)) for x in strings), *strings])
        proto = message_class("TensorProto")(dtype=int(self.stored), tensor_shape={"dim": dims}, tensor_content=content)
        return bytes(proto.SerializeToString())

    def decode(self, record: bytes) -> list[NDArray]:
        protos = [wire.read("TensorProto", record)]
        if not isinstance(self.spec, TensorSpec):
            is_sparse = isinstance(self.spec, SparseTensorSpec)
            strings = tensors.packed_strings(protos[0].tensor_content, 3 if is_sparse else 1)
            protos = [x for string in strings for x in wire.read("VariantTensorDataProto", string).tensors]
            protos = protos if is_sparse else protos[-1:] + protos[:-1]
        parts = [tensors.from_proto(proto, type.dtype) for proto, type in zip(protos, self.types, strict=True)]
        for part, type in zip(parts, self.types, strict=True):
            shapes.merge(part.shape, type.dims, "the stored shape and that of the spec")
        return parts


def _leaves(specs: Any) -> tuple[_Leaf, ...]:
    return tuple(_Leaf(spec) for spec in nest.flatten(specs) if not isinstance(spec, elements.NoneTensorSpec))


def _compression(name: str | None) -> str:
    if (name := "" if name in (None, "NONE") else name) not in COMPRESSIONS:
        raise errors.UnimplementedError(None, None, f'`compression` must be "GZIP", "ZLIB" or None, got {name!r}')
    return str(name)


@dataclass(eq=False)
class _Save(Plan):
    """One element, after the input has been written. An element of the input starts with its shard, if `is_sharded`."""

    own_reach = Reach.PYTHON

    input: Plan
    path: NDArray
    specs: Any
    compression: str
    is_sharded: bool

    def open(self) -> Cursor:
        folder, run = os.fsdecode(self.path.item()), str(secrets.randbits(63))
        leaves = _leaves(self.specs)
        plain = nest.map_structure(lambda x: None if isinstance(x, elements.NoneTensorSpec) else x, self.specs)
        spec = structures.encode(plain).SerializeToString()
        gfile.makedirs(posixpath.join(folder, run))
        try:
            count = self._write(posixpath.join(folder, run), leaves)
        except BaseException:
            gfile.rmtree(posixpath.join(folder, run))
            raise
        metadata = message_class("SnapshotMetadataRecord")(
            run_id=run,
            creation_timestamp=time.time_ns() // 1000,
            version=_VERSION,
            dtype=[int(leaf.stored) for leaf in leaves],
            num_elements=count,
            finalized=True,
        )
        filesystem.write_atomically(posixpath.join(folder, _SPEC), spec)
        filesystem.write_atomically(posixpath.join(folder, _METADATA), metadata.SerializeToString())
        return Rows(Chunk.of([np.array(count)])).open()

    def _write(self, run: str, leaves: tuple[_Leaf, ...]) -> int:
        writers: dict[int, TFRecordWriter] = {}
        count = 0
        with contextlib.ExitStack() as stack:
            for element in iter(Reader(self.input).next, None):
                parts = iter(element)
                shard = int(next(parts)) if self.is_sharded else 0
                if shard not in writers:
                    writers[shard] = stack.enter_context(self._shard(run, shard))
                for leaf in leaves:
                    writers[shard].write(leaf.encode(list(itertools.islice(parts, len(leaf.types)))))
                count += 1
        return count

    @contextlib.contextmanager
    def _shard(self, run: str, number: int) -> Iterator[TFRecordWriter]:
        gfile.makedirs(folder := posixpath.join(run, f"{number:08}.shard"))
        with TFRecordWriter(path := posixpath.join(folder, "00000000.snapshot"), self.compression) as writer:
            yield writer
        for written in (path, folder, run):  # before the metadata says that they are whole
            with filesystem.using(written) as (system, name):
                system.sync(name)


@dataclass(eq=False)
class _Load(Plan):
    """The elements of a shard."""

    folder: NDArray
    leaves: tuple[_Leaf, ...]
    compression: str

    def open(self) -> Cursor:
        return _Loading(self)


class _Loading(Cursor):
    saved = ("records",)

    def __init__(self, plan: _Load) -> None:
        self.leaves, self.folder = plan.leaves, os.fsdecode(plan.folder.item())
        paths = [os.fsencode(path) for path in _listed(self.folder, ".snapshot")]
        names = Rows(Chunk(len(paths), [np.array(paths, object)]))
        self.records = Reader(files.Files(names, files.Records(), plan.compression, 0))

    def read(self, limit: int) -> Chunk | None:
        try:
            return Chunk.of(self._element()) if self.records.has_next() else None
        except errors.DataLossError:
            self.records.close()  # since there is no telling which leaf comes next
            raise
        except (OperandError, ValueError) as error:
            self.records.close()
            raise invalid(f"{self.folder} does not hold elements of the given specs: {error}") from None

    def _element(self) -> Element:
        parts = []
        for leaf in self.leaves:
            if (record := self.records.next()) is None:
                raise errors.DataLossError(None, None, f"{self.folder} ends inside an element")
            parts += leaf.decode(record[0].item())
        return parts


def _listed(folder: str, suffix: str) -> list[str]:
    return [posixpath.join(folder, name) for name in sorted(gfile.listdir(folder)) if name.endswith(suffix)]


def save(
    dataset: Dataset,
    path: Any,
    compression: str | None = None,
    shard_func: Callable[..., Any] | None = None,
    checkpoint_args: Any = None,
) -> None:
    """Write the elements to a folder. What was saved there before is replaced only once they are all written.

    `shard_func` gives the int64 number of each element's shard.
    """
    if checkpoint_args is not None:
        raise NotImplementedError("`checkpoint_args` is not supported: a save that is interrupted starts again")
    specs = dataset.element_spec
    if shard_func is not None:
        dataset = dataset.map(composed.beside(shard_func, specs, _shard_number))
    settings = convert(as_paths(path), dtypes.string), specs, _compression(compression), shard_func is not None
    dataset._then(_Save, *settings, specs=elements.INT64_SCALAR).get_single_element()


def _shard_number(result: Any) -> Any:
    return arguments.scalar_result(result, "shard_func", dtypes.int64)


def _stored(folder: str, name: str, kind: str, decode: Callable[[Any], Any] = lambda message: message) -> Any:
    path = posixpath.join(folder, name)
    try:
        return decode(wire.read(kind, filesystem.read_bytes(path)))
    except (OperandError, ValueError, TypeError) as error:
        raise errors.DataLossError(None, None, f"{path} is damaged: {error}") from None


def load(
    path: Any,
    element_spec: Any = None,
    compression: str | None = None,
    reader_func: Callable[[Dataset], Dataset] | None = None,
    wait: bool = False,
) -> Dataset:
    """The dataset that was saved in a folder, with this `compression`.

    `reader_func` makes it from a dataset of its shards. By default they take turns to give an element.
    """
    if wait:
        raise NotImplementedError("`wait` is for distributed snapshots, which are not supported")
    folder = filesystem.as_text(path)
    metadata = _stored(folder, _METADATA, "SnapshotMetadataRecord")
    if not metadata.finalized or not metadata.run_id.isdigit():
        raise errors.DataLossError(None, None, f"The dataset in {folder} is damaged, or its saving never finished")
    if metadata.version != _VERSION:
        problem = f"is in version {metadata.version} of the format, and only version {_VERSION} can be read"
        raise errors.UnimplementedError(None, None, f"The dataset in {folder} {problem}")
    specs = _stored(folder, _SPEC, "StructuredValue", structures.decode) if element_spec is None else element_spec
    specs = nest.map_structure(lambda spec: elements.NoneTensorSpec() if spec is None else spec, specs)
    leaves, kind = _leaves(specs), _compression(compression)
    if [int(leaf.stored) for leaf in leaves] != metadata.dtype[:]:
        raise invalid(f"The dataset in {folder} does not hold elements of {specs}")

    def shard(name: Any) -> Dataset:
        return Dataset(make_plan(_Load, name, leaves, kind), specs)

    paths = _listed(posixpath.join(folder, metadata.run_id), ".shard") if metadata.num_elements else []
    names = Dataset.from_tensor_slices(convert(as_paths(paths), dtypes.string))
    if reader_func is not None:
        return reader_func(names.map(shard))
    return assert_cardinality(metadata.num_elements)(names.interleave(shard, max(len(paths), 1)))


# Datasets are defined below this layer, so they get these methods here.
setattr(Dataset, "save", save)  # noqa: B010
setattr(Dataset, "load", staticmethod(load))  # noqa: B010
