"""Calls and replies between processes, as MessagePack. Unlike a pickle, a message cannot run code."""

import socket
from typing import Any

import msgpack
import numpy as np

from ... import errors
from ...arrays import Sparse
from ..protocol import Condition, Point, Schema

_TUPLES: list[Any] = [Point, Sparse, Condition, Schema]
_ARRAY, _ERROR = 100, 101
_TEXT: dict[str, Any] = {"unicode_errors": "surrogatepass"}  # a path need not be valid Unicode


class Messages:
    """One end of a connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._incoming = msgpack.Unpacker(ext_hook=_decoded, strict_map_key=False, max_buffer_size=0, **_TEXT)

    def send(self, message: object) -> None:
        """Send a message."""
        self.connection.sendall(_packed(message))

    def receive(self) -> Any:
        """The next message."""
        while True:
            for message in self._incoming:
                return message
            if not (data := self.connection.recv(1 << 18)):
                raise ConnectionResetError
            self._incoming.feed(data)


def _packed(value: object) -> bytes:
    return bytes(msgpack.packb(value, default=_encoded, strict_types=True, **_TEXT))


def _encoded(value: Any) -> Any:
    if type(value) in _TUPLES:
        return msgpack.ExtType(_TUPLES.index(type(value)), _packed(list(value)))
    if isinstance(value, np.ndarray):
        return msgpack.ExtType(_ARRAY, _packed([value.dtype.str, value.shape, value.tobytes()]))
    if isinstance(value, errors.StructrecError):
        return msgpack.ExtType(_ERROR, _packed([type(value).__name__, str(value), vars(value)]))
    return list(value)  # tuples and ranges


def _decoded(code: int, data: bytes) -> Any:
    fields = msgpack.unpackb(data, ext_hook=_decoded, strict_map_key=False, **_TEXT)
    if code == _ARRAY:
        return np.frombuffer(fields[2], fields[0]).reshape(fields[1]).copy()
    if code == _ERROR:
        kinds = {name: kind for name, kind in vars(errors).items() if name.endswith("Error")}
        return kinds[fields[0]](fields[1], **fields[2])
    return _TUPLES[code](*fields)
