"""AWS emulators on loopback. `make tools` installs those that cannot live in the project's venv."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
NODE_TOOLS = TOOLS / "node/node_modules/.bin"
START_SECONDS = 60

_until_exit = ExitStack()
stop_all = _until_exit.close
atexit.register(stop_all)


def until_exit(context):
    """Enter a context that every test of this process then shares."""
    return _until_exit.enter_context(context)


def scratch_folder():
    return Path(
        until_exit(tempfile.TemporaryDirectory(prefix="hourhand-", ignore_cleanup_errors=True))
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, folder, environment=None):
    """Run a server until the block ends, then end it and every process that it started."""
    assert Path(command[0]).exists(), f"{command[0]} is missing. Run `make tools`."
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder)} | (environment or {}),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serving_ministack(port, folder, environment=None):
    settings = {
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # At start it removes containers of its own, so it must find no Docker.
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
    }
    return serving(
        [TOOLS / "ministack/bin/ministack"], port, folder, settings | (environment or {})
    )


@cache
def moto():
    """The URL of a moto server. Its conditional writes are not atomic."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    until_exit(serving(command, port, scratch_folder()))
    return f"http://127.0.0.1:{port}"


@cache
def ministack():
    """The URL of a MiniStack that asks for no permissions. Its conditional writes are atomic."""
    port = free_port()
    until_exit(serving_ministack(port, scratch_folder()))
    return f"http://127.0.0.1:{port}"


@cache
def dynalite():
    """The URL of a DynamoDB that is atomic, and stays fast with many items."""
    port = free_port()
    command = [NODE_TOOLS / "dynalite", "--host=127.0.0.1", f"--port={port}", "--createTableMs=0"]
    until_exit(serving(command, port, scratch_folder()))
    return f"http://127.0.0.1:{port}"
