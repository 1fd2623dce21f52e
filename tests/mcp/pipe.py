"""Joins its standard streams to a port on this machine: a stdio server that starts at once."""

import os
import select
import socket
import sys

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while chunk := os.read(source := select.select([0, server.fileno()], [], [])[0][0], 1 << 16):
        os.write(1, chunk) if source else server.sendall(chunk)
