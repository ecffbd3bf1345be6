"""The holder serves a folder's shards to other processes, over a local socket.

The file `address` says where, and holds two secrets by which caller and holder know each other. Only those who may
write to the folder can read it.
"""

import hmac
import json
import os
import queue
import socket
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import StoreError, StructrecError
from .shards import Shards

if TYPE_CHECKING:
    from .messages import Messages

ADDRESS, SOCKET = "address", "socket"
SECRET = 16  # bytes
GREETING_SECONDS = 10  # for a caller to send its secret
METHODS = {name for name in vars(Shards) if not name.startswith("_")} - {"close"}


class Server:
    """Threads of the holder that answer calls."""

    def __init__(self, folder: Path, shards: Shards) -> None:
        self._folder, self._shards, self._secrets = folder, shards, os.urandom(2 * SECRET)
        self._connections, self._closed = set[socket.socket](), False
        self._listener, port = _listen(folder)
        (folder / ADDRESS).unlink(missing_ok=True)
        with os.fdopen(os.open(folder / ADDRESS, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump({"port": port, "secrets": self._secrets.hex()}, file)
        for name in [ADDRESS] if port else [ADDRESS, SOCKET]:
            _share_with_writers(folder / name)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        """Hang up. Each caller then finds the next holder, or becomes it, and repeats its call."""
        self._closed = True
        for name in (ADDRESS, SOCKET):
            with suppress(OSError):
                (self._folder / name).unlink()
        for connection in [self._listener, *self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        self._connections.add(connection)
        with suppress(OSError, ValueError), connection:
            connection.settimeout(GREETING_SECONDS)
            if hmac.compare_digest(connection.recv(SECRET), self._secrets[:SECRET]):
                connection.sendall(self._secrets[SECRET:])
                connection.settimeout(None)
                messages = _messages(connection)
                while True:
                    messages.send(self._answer(connection, *messages.receive()))
        self._connections.discard(connection)

    def _answer(self, connection: socket.socket, method: str, arguments: list[Any]) -> Any:
        with self._shards.lock:
            # A caller that has hung up may be a killed writer, whose write must not land after the next writer's.
            if self._closed or _has_hung_up(connection):
                raise ConnectionResetError
            try:
                if method not in METHODS:
                    raise StoreError(f"{self._folder} is held by another release of structrec")
                return getattr(self._shards, method)(*arguments)
            except StructrecError as error:
                return error
            except Exception as error:
                return StoreError(f"the process that holds {self._folder} failed: {error!r}")


class Client:
    """Calls to the holder, from any thread. They raise `OSError` when it is gone, and `TimeoutError` if it is stuck."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._idle: queue.SimpleQueue[Messages] = queue.SimpleQueue()
        self._address = json.loads((folder / ADDRESS).read_bytes())
        self._idle.put(self._connect())

    def call(self, method: str, arguments: tuple[Any, ...], timeout: float) -> Any:
        """The result of a method of `Shards`."""
        try:
            messages = self._idle.get_nowait()
        except queue.Empty:
            messages = self._connect()
        try:
            messages.connection.settimeout(timeout)
            messages.send([method, arguments])
            reply = messages.receive()
        except BaseException:
            messages.connection.close()
            raise
        self._idle.put(messages)
        if isinstance(reply, StructrecError):
            raise reply
        return reply

    def close(self) -> None:
        """Hang up."""
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().connection.close()

    def _connect(self) -> Messages:
        port, secrets = self._address["port"], bytes.fromhex(self._address["secrets"])
        connection = socket.socket(socket.AF_INET if port else socket.AF_UNIX)
        try:
            connection.settimeout(self._timeout)
            connection.connect(("127.0.0.1", port) if port else str(self._folder / SOCKET))
            connection.sendall(secrets[:SECRET])
            if not hmac.compare_digest(connection.recv(SECRET), secrets[SECRET:]):
                raise ConnectionResetError
        except BaseException:
            connection.close()
            raise
        return _messages(connection)


def _messages(connection: socket.socket) -> Messages:
    from .messages import Messages  # most commands run alone, and need not import MessagePack

    if connection.family == socket.AF_INET:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Messages(connection)


def _has_hung_up(connection: socket.socket) -> bool:
    """A caller sends nothing while it waits for a reply, so anything to read is the connection's end."""
    connection.setblocking(False)
    try:
        connection.recv(1)
    except BlockingIOError:
        return False
    finally:
        connection.setblocking(True)
    return True


def _listen(folder: Path) -> tuple[socket.socket, int]:
    """A socket in the folder, with port 0. Where the system, the disk or the path's length rules that out, loopback."""
    with suppress(OSError, AttributeError):
        (folder / SOCKET).unlink(missing_ok=True)
        return socket.create_server(str(folder / SOCKET), family=socket.AF_UNIX), 0
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, listener.getsockname()[1]


def _share_with_writers(file: Path) -> None:
    """Open a file to those who may write to its folder, and to nobody else."""
    folder = file.parent.stat()
    for owner, group in ((-1, folder.st_gid), (folder.st_uid, -1)):
        with suppress(OSError, AttributeError):
            os.chown(file, owner, group, follow_symlinks=False)
    writers = folder.st_mode & (stat.S_IWOTH | stat.S_IWGRP * (file.stat().st_gid == folder.st_gid))
    with suppress(OSError):
        file.chmod(0o600 | writers | writers << 1)
