"""Real servers on loopback: Sayso's own, and a throwaway PostgreSQL cluster."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import uvicorn

from sayso.server import create_app
from sayso.server.running import _Server, listen
from tests.support import SAYSO, eventually
from tests.support.internals import connect
from tests.support.ledgers import Ledger


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
        programs = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *on_path]
        assert programs, (
            "These tests need PostgreSQL's programs: install Debian's or conda-forge's."
        )
        self._programs = programs[0].parent
        self._folder = Path(tempfile.mkdtemp())
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._port = free_port()
        self._run(
            "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=sayso",
            "--encoding=UTF8",
            "--locale=C",
        )
        self.start()

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://sayso@127.0.0.1:{self._port}/{database}"

    def new_ledger(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"s{uuid.uuid4().hex}"
        import psycopg  # the fast tier does not install it

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def serving(app):
    """Run an ASGI app on a thread, and give its URL."""
    with listen("127.0.0.1", 0) as listener:
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1, ws="none")
        is_sayso = hasattr(getattr(app, "state", None), "shared")
        server = (_Server if is_sayso else uvicorn.Server)(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


class ServedLedger(Ledger):
    """A ledger behind a server. Each agent and each person has a token."""

    def __init__(self, database, folder):
        super().__init__(None, folder)
        self.database = database
        self._tokens = {}

    @contextmanager
    def in_process(self, **options):
        self.app = create_app(self.database, policy=self.policy_file, **options)
        with serving(self.app) as self.url, closing(self):
            yield self

    def token(self, name, role, kind="token", expires=None):
        with closing(connect(self.database, judges=False)) as local:
            return local.tokens.create(name, role, expires, kind).token

    def token_of(self, name, role):
        if (name, role) not in self._tokens:
            self._tokens[name, role] = self.token(name, role)
        return self._tokens[name, role]

    def agent_options(self, agent):
        return {"token": self.token_of(agent, "agent")}

    def person_options(self, name):
        return {"token": self.token_of(name, "admin" if name == "auditor" else "approver")}

    def client(self, name, role):
        headers = {"Authorization": f"Bearer {self.token_of(name, role)}"}
        return httpx2.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, verify=False
        )

    def link(self, name="ana", role="approver"):
        return f"{self.url}/signin?code={self.token(name, role, 'link')}"


class ServerProcess:
    """`sayso serve` for a `ServedLedger`, which can be killed and started again at the same URL."""

    def __init__(self, ledger, *flags):
        port = free_port()
        ledger.url = f"http://127.0.0.1:{port}"
        self._command = [*SAYSO, "serve", "--url", ledger.database, "--port", str(port)]
        self._command += ["--policy", str(ledger.policy_file), *flags]
        self._output = ledger.policy_file.with_name("server.log")
        self._health = f"{ledger.url}/api/v1/health"

    def start(self):
        with self._output.open("w") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=subprocess.STDOUT)
        eventually(
            lambda: "An agent's token" in self.printed() or self.process.poll() is not None, 90
        )
        assert self.process.poll() is None, self.printed()
        httpx2.get(self._health, timeout=60, verify=False)
        return self

    def printed(self):
        return self._output.read_text("utf-8")

    def link(self):
        return re.search(r"http\S+signin\S+", self.printed())[0]

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
