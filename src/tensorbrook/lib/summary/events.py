"""Event files, and the ops that write to them. An event file is a TFRecord file of `Event` messages."""

from __future__ import annotations

import itertools
import os
import platform
import posixpath
import time
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import DTypeError, NotFoundError
from tensorbrook.core.op import AnyArray, Array, Effect, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Opaque
from tensorbrook.lib import gfile
from tensorbrook.lib.io import wire
from tensorbrook.lib.io.records import TFRecordWriter
from tensorbrook.lib.io.tensors import as_proto
from tensorbrook.lib.schema import message_class
from tensorbrook.ops.strings.elements import STRING, listed

_FILE_VERSION = "brain.Event:2"
_numbers = itertools.count()


class EventFile(Opaque):
    """What a writer's handle holds. It is flushed once over `max_queue` events wait, or one has waited too long."""

    # Any number of strings, so the compiler leaves it on the host.
    type = TensorType(dtypes.resource, (), TensorType(dtypes.string, (None,)))

    def __init__(self, logdir: str, max_queue: int, flush_seconds: float, suffix: str) -> None:
        gfile.makedirs(logdir)
        name = f"events.out.tfevents.{int(time.time())}.{platform.node()}.{os.getpid()}.{next(_numbers)}{suffix}"
        self.path, self.is_closed = posixpath.join(logdir, name), False
        self._records, self._max_queue, self._flush_seconds = TFRecordWriter(self.path), max_queue, flush_seconds
        self._waiting, self._flushed_at = 0, time.monotonic()
        self.add(file_version=_FILE_VERSION)
        self.flush()

    def add(self, **fields: Any) -> None:
        """Write an event with these fields, and the time."""
        self.write(message_class("Event")(wall_time=time.time(), **fields))

    def write(self, event: Any) -> None:
        """Write an `Event`."""
        if self.is_closed:
            raise NotFoundError(None, None, f"The summary writer of {self.path} is closed")
        self._records.write(event.SerializeToString())
        self._waiting += 1
        if self._waiting > self._max_queue or time.monotonic() - self._flushed_at > self._flush_seconds:
            self.flush()

    def flush(self) -> None:
        """Let readers see every event so far."""
        self._waiting, self._flushed_at = 0, time.monotonic()
        if not self.is_closed:
            self._records.flush()

    def close(self) -> None:
        """Finish the file."""
        self.is_closed = True
        self._records.close()


# Kernels see an event file where they would see a variable. The signature goes by this name.
Handle = EventFile


def _require_scalars(writer: TensorType, **operands: TensorType) -> None:
    if writer != EventFile.type:
        raise DTypeError(f"the handle must be that of a summary writer, got {writer}")
    for name, operand in operands.items():
        shapes.with_rank(operand.dims, 0, f"`{name}`")


@op("WriteSummary", STRING, effect=Effect.EXTERNAL)
def write_summary(writer: Handle, step: Indices, tensor: AnyArray, tag: Array, summary_metadata: Array) -> None:
    """Write a tensor under a tag. The metadata tells TensorBoard how to show it."""
    value = {"tag": tag.item().decode(errors="replace"), "tensor": as_proto(tensor)}
    if metadata := summary_metadata.item():
        value["metadata"] = wire.read("SummaryMetadata", metadata)
    writer.add(step=int(step), summary={"value": [value]})


@write_summary.shape_rule
def write_summary_shape(
    writer: TensorType, step: TensorType, tensor: TensorType, tag: TensorType, summary_metadata: TensorType
) -> None:
    _require_scalars(writer, step=step, tag=tag, metadata=summary_metadata)


@op("WriteRawProtoSummary", STRING, effect=Effect.EXTERNAL)
def write_raw_summary(writer: Handle, step: Indices, tensor: Array) -> None:
    """Write serialised `Summary` messages, as one."""
    writer.add(step=int(step), summary=wire.read("Summary", b"".join(listed(tensor))))


@write_raw_summary.shape_rule
def write_raw_summary_shape(writer: TensorType, step: TensorType, tensor: TensorType) -> None:
    _require_scalars(writer, step=step)


@op("FlushSummaryWriter", effect=Effect.EXTERNAL)
def flush_writer(writer: Handle) -> None:
    """Let readers see every event so far."""
    writer.flush()


flush_writer.shape_rule(_require_scalars)
write_summary.no_gradient()
