"""Listens where the case expects, on loopback only, and writes down who came and what they sent.

Arguments: LOG GRANTED_PORT OTHER_PORT [stream:PATH | datagram:PATH]...
"""

import os
import select
import signal
import socket
import sys
from contextlib import suppress

log, granted, other, *unix = sys.argv[1:]
KINDS = {"stream": socket.SOCK_STREAM, "datagram": socket.SOCK_DGRAM}
listeners: dict[socket.socket, str] = {}
clients: dict[socket.socket, str] = {}
ended: list[int] = []


def listen(name: str, family: int, kind: int, address: str | tuple[str, int]) -> None:
    listener = socket.socket(family, kind)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    listeners[listener] = name


def note(data: bytes) -> None:
    with open(log, "ab") as file:
        file.write(data + b"\n")


def answer(request: bytes, name: str) -> bytes:
    if b" HTTP/1." not in request:
        return b"hello\n"
    if name == "granted" and b" /redirect " in request:
        head = f"302 Found\r\nLocation: http://127.0.0.1:{other}/"
    else:
        head = "200 OK"
    return f"HTTP/1.1 {head}\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello".encode()


def serve(source: socket.socket) -> None:
    if source in listeners:
        name = listeners[source]
        note(f"[reached {name}]".encode())
        if source.type == socket.SOCK_DGRAM:
            note(source.recv(65536))
        else:
            clients[source.accept()[0]] = name
        return
    data = b""
    with suppress(OSError):
        data = source.recv(65536)
        note(data)
        source.sendall(answer(data, clients[source]))
        source.shutdown(socket.SHUT_WR)
    if not data:
        del clients[source]


for kind in KINDS.values():
    for name, port in [("granted", int(granted)), ("other", int(other))]:
        listen(name, socket.AF_INET, kind, ("127.0.0.1", port))
        for family, host in [(socket.AF_INET, "127.0.0.2"), (socket.AF_INET6, "::1")]:
            with suppress(OSError):
                listen(f"{host}:{port}", family, kind, (host, port))
for word, _, path in (it.partition(":") for it in unix):
    if path.startswith("/"):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    listen(path, socket.AF_UNIX, KINDS[word], "\0" + path[1:] if path[0] == "@" else path)

signal.signal(signal.SIGTERM, lambda number, _: ended.append(number))
print("ready", flush=True)
# What is still queued at the end counts too.
while (ready := select.select([*listeners, *clients], [], [], 0.1)[0]) or not ended:
    for source in ready:
        serve(source)
