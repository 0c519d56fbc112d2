"""The API three ways: as a real `hourhand serve`, in this process, and behind a faulty network."""

import io
import json
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import urllib3

from hourhand.client import Client
from hourhand.local.wiring import Machine
from hourhand.project import load_project
from hourhand.web.api.wsgi import application
from tests.support.cli import COMMAND
from tests.support.projects import SECRETS
from tests.support.world import World

DAILY = {"to": "ada@example.com", "zone": "Europe/Paris", "every": "day", "at": "08:00"}


def eventually(probe, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return answer


@contextmanager
def running(folder, log, *arguments):
    with log.open("w") as output:
        process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, stderr=output)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(30)


@contextmanager
def serving(folder, *options):
    machine, log = Machine(load_project(folder)), folder / f"serve{len(options)}.log"
    with running(folder, log, "serve", "--port", "0", *options) as process:

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r"on (http://\S+)\n", log.read_text())

        url, token = eventually(announced)[1], machine.secrets.bearer

        def request(method, path, body=None, **headers):
            headers = {"Authorization": f"Bearer {token}", **headers}
            return urllib3.request(method, url + path, body=body, headers=headers, retries=False)

        with Client(url, token=token) as client:
            yield SimpleNamespace(
                url=url,
                token=token,
                client=client,
                request=request,
                machine=machine,
                engine=machine.engine,
                process=process,
                log=log,
            )


class InProcess:
    """The WSGI application on a virtual clock. It also stands in for a client's `pool`.

    Each of `faults` meets one request: it gets a function that carries the request out.
    """

    def __init__(self, world=None, **options):
        self.world = world or World()
        self.app = application(self.world.engine, SECRETS, **options)
        self.client = Client("http://127.0.0.1:9", token=SECRETS.bearer, pool=self)
        self.faults = []
        self.requests = []

    def __call__(self, method, target, body=b"", **headers):
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        parts, started = urlsplit(target), []
        headers = {"Authorization": f"Bearer {SECRETS.bearer}", **headers}
        environ = {
            "REQUEST_METHOD": method,
            "PATH_INFO": unquote(parts.path, "latin-1"),
            "QUERY_STRING": parts.query,
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.input": io.BytesIO(body),
            **{
                f"HTTP_{n.upper().replace('-', '_')}": v
                for n, v in headers.items()
                if v is not None
            },
        }
        data = b"".join(self.app(environ, lambda *answer: started.extend(answer)))
        return urllib3.HTTPResponse(io.BytesIO(data), dict(started[1]), int(started[0][:3]))

    def request(self, method, url, body, *, headers, **_):
        self.requests.append((method, url, headers))
        fault = self.faults.pop(0) if self.faults else lambda carry_out: carry_out()
        return fault(lambda: self(method, url, body or b"", **headers))
