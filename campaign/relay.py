"""A TCP relay on loopback. It balances over its targets, and loses a reply when it is told to."""

import itertools
import select
import socket
from contextlib import suppress

from .board import numbers
from .log import note


class Relay:
    """Only a write loses its reply. `marker` is in such a command, or in its reply."""

    def __init__(self, name, ports, marker):
        self.name = name
        self._ports = ports
        self._turns = itertools.count()
        self._marker = marker
        self._drops = numbers(2)  # asked for, done
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]

    def drop_a_reply(self):
        self._drops[0] += 1

    def serve(self):
        self._poll = select.epoll()
        self._poll.register(self._listener, select.EPOLLIN)
        self._ends = {}  # by descriptor: the socket, its peer, and whether it is the client
        self._doomed = set()
        while True:
            for descriptor, _ in self._poll.poll():
                if descriptor == self._listener.fileno():
                    self._accept()
                elif descriptor in self._ends:
                    self._pass_on(*self._ends[descriptor])

    def _accept(self):
        client, _ = self._listener.accept()
        first = next(self._turns) % len(self._ports)
        for port in self._ports[first:] + self._ports[:first]:
            with suppress(OSError):
                server = socket.create_connection(("127.0.0.1", port), timeout=1)
                break
        else:
            client.close()
            return
        for end, peer in ((client, server), (server, client)):
            end.settimeout(None)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ends[end.fileno()] = (end, peer, end is client)
            self._poll.register(end, select.EPOLLIN)

    def _pass_on(self, end, peer, is_client):
        try:
            data = end.recv(1 << 16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if self._drops[0] > self._drops[1] + len(self._doomed) and self._marker in data:
            self._doomed.add(peer if is_client else end)
        if data and end in self._doomed:
            self._drops[1] += 1
            note("fault", kind=f"dropped reply from {self.name}")
            data = b""
        with suppress(OSError):  # a peer that is frozen with a full buffer is cut off
            if data and peer.send(data, socket.MSG_DONTWAIT) == len(data):
                return
        for each in (end, peer):
            del self._ends[each.fileno()]
            self._poll.unregister(each)
            self._doomed.discard(each)
            each.close()
