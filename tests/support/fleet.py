"""What stands between the machines of a fleet: PgBouncer, and a load balancer."""

import itertools
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support import eventually
from tests.support.servers import free_port

_POOLER = """
[databases]
* = host=127.0.0.1 port={database}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
query_wait_timeout = 5
; So that whatever relies on a session fails every time, and not only now and then.
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


def new_database(postgres):
    """Its URL. PgBouncer would not pass on the option that chooses a schema."""
    name = f"d{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    return postgres.url(name)


@contextmanager
def pgbouncer(postgres):
    """Gives a function from a database's URL to its URL through the pooler."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "These tests need PgBouncer: apt-get install pgbouncer"
    database, port = urlsplit(postgres.url()).port, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"sayso" ""\n')
        Path(folder, "pooler.ini").write_text(_POOLER.format(database=database, port=port))
        with subprocess.Popen([program, "--quiet", "pooler.ini"], cwd=folder, user=user) as pooler:
            try:
                eventually(lambda: _accepts(port))
                yield lambda url: url.replace(f":{database}/", f":{port}/")
            finally:
                pooler.kill()


def _accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def balancer(urls):
    """Sends each request to the next replica that answers. Gives its own URL."""
    ports = itertools.cycle([urlsplit(url).port for url in urls])

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            # Read it first, so that the next replica gets it if one dies just as it is sent.
            start = self.request.recv(65536)
            start = start.replace(b"\nConnection: keep-alive\r", b"\nConnection: close\r", 1)
            # Any replica may be down, and other threads draw from the cycle too.
            for port in itertools.islice(ports, 10 * len(urls)):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as replica:
                    replica.sendall(start)
                    threading.Thread(
                        target=_pipe, args=(self.request, replica), daemon=True
                    ).start()
                    return _pipe(replica, self.request)
            return None

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _pipe(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
