"""A SavedModel's fingerprint: hashes of its parts, by which servers and logs tell models apart."""

from __future__ import annotations

import hashlib
import posixpath
import uuid
from dataclasses import dataclass, field, fields
from typing import Any

from google.protobuf.message import DecodeError

from tensorbrook.core import errors
from tensorbrook.lib.schema import message_class
from tensorbrook.ops import filesystem

FILE = "fingerprint.pb"


@dataclass
class Fingerprint:
    """The hashes of a model's file, its graph, its signatures, its objects and its checkpoint."""

    saved_model_checksum: int | None = None
    graph_def_program_hash: int | None = None
    signature_def_hash: int | None = None
    saved_object_graph_hash: int | None = None
    checkpoint_hash: int | None = None
    version: Any = field(default=None, compare=False)

    @classmethod
    def from_proto(cls, proto: Any) -> Fingerprint:
        """The fingerprint in a `FingerprintDef`, or in its bytes."""
        proto = message_class("FingerprintDef").FromString(proto) if isinstance(proto, bytes) else proto
        return cls(*(getattr(proto, part.name) for part in fields(cls)))

    def singleprint(self) -> str:
        """One name for the model, made of all the hashes but that of its file."""
        parts = self.graph_def_program_hash, self.signature_def_hash, self.saved_object_graph_hash, self.checkpoint_hash
        if None in parts:
            raise ValueError("A singleprint needs every hash of the fingerprint")
        return "/".join(map(str, parts))


def read_fingerprint(export_dir: Any) -> Fingerprint:
    """The fingerprint of the SavedModel in a folder."""
    path = posixpath.join(filesystem.as_text(export_dir), FILE)
    try:
        return Fingerprint.from_proto(filesystem.read_bytes(path))
    except errors.NotFoundError:
        raise FileNotFoundError(f"There is no fingerprint at {path}") from None
    except DecodeError as error:
        raise errors.DataLossError(None, None, f"{path} is damaged: {error}") from None


def of(serialized: bytes, meta_graph: Any, index: bytes) -> bytes:
    """The contents of `FILE`. A checkpoint's index stands for all of it, since it has the checksum of each tensor."""

    def hashed(*messages: Any) -> int:
        parts = (x if isinstance(x, bytes) else x.SerializeToString(deterministic=True) for x in messages)
        return int.from_bytes(hashlib.blake2b(b"".join(parts), digest_size=8).digest())

    signatures = [part for key, x in sorted(meta_graph.signature_def.items()) for part in (key.encode(), x)]
    proto = message_class("FingerprintDef")(
        saved_model_checksum=hashed(serialized),
        graph_def_program_hash=hashed(meta_graph.graph_def),
        signature_def_hash=hashed(*signatures),
        saved_object_graph_hash=hashed(meta_graph.object_graph_def),
        checkpoint_hash=hashed(index),
        version={"producer": 1},
        uuid=str(uuid.uuid4().int),
    )
    return bytes(proto.SerializeToString())
