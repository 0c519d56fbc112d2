"""`hourhand serve` as a process."""

import signal
import socket
from urllib.parse import urlsplit

import pytest
import urllib3

from hourhand.links import Links
from hourhand.model import SubscriptionKey
from tests.support.cli import Cli
from tests.support.links import link_to
from tests.web.api.served import DAILY, serving


def test_it_listens_on_loopback_and_says_what_else_is_needed(server):
    said = server.log.read_text()
    assert urlsplit(server.url).hostname == "127.0.0.1"
    assert "hourhand run" in said
    assert "hourhand secret api-token" in said
    assert Cli(server.machine.project.root).ok("secret", "api-token").stdout.strip() == server.token


def test_a_body_far_over_the_limit_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 10) as connection:
        connection.sendall(b"PUT /v1/halt HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n")
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"application/problem+json" in answer
    assert b'"field":"body"' in answer


def test_a_busy_port_is_named(server):
    port = urlsplit(server.url).port
    said = Cli(server.machine.project.root).refused("serve", "--port", port)
    assert f"Port {port} on 127.0.0.1 is in use" in said


def test_it_does_not_stand_in_for_a_stack(server):
    assert "--local" in Cli(server.machine.project.root).refused("serve", "--stack", "Live")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_public_server_unsubscribes_logs_nobody_and_stops_cleanly(server, stop):
    key = SubscriptionKey(f"ada{stop}@example.com", "reminder")
    server.client.put(key.account, key.report, **DAILY)
    with serving(server.machine.project.root, "--public-only") as public:
        assert public.request("GET", "/v1/status").status == 404
        link = Links(server.machine.secrets).url(public.url, link_to(server.machine.engine, key))
        answer = urllib3.request("POST", link, fields={"List-Unsubscribe": "One-Click"})
        public.process.send_signal(stop)
        assert public.process.wait(30) == 0
    assert (answer.status, server.client.get(*key[:2]).status) == (200, "unsubscribed")
    logs = public.log.read_text() + server.log.read_text()
    assert "recipient_link 200" in logs
    for private in ("ada", link[-20:], server.token, "Traceback"):
        assert private not in logs
