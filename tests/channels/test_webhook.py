import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import trustme
from standardwebhooks import Webhook

from hourhand.channels import http
from hourhand.channels.http import PostError, SignedClient, TooLargeError, is_public
from hourhand.channels.publisher import WebhookPublisher
from hourhand.channels.webhook import WebhookChannel
from hourhand.model import Answer, Event
from tests.channels.samples import KEY, SECRET, message
from tests.support.servers import DROP, SILENCE, HttpServer, Reply, closed_port, server_tls, trickle


class Resolver:
    """Answers any name with these spellings of the test's own address."""

    def __init__(self, *addresses):
        self.addresses = addresses or ["127.0.0.1"]
        self.asked = []

    def __call__(self, host, port, **_):
        self.asked.append(host)
        return [
            (
                socket.AF_INET6 if ":" in ip else socket.AF_INET,
                socket.SOCK_STREAM,
                0,
                "",
                (ip, port),
            )
            for ip in self.addresses
        ]


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server


@pytest.fixture
def loopback_is_public(monkeypatch):
    """Lets the guard pass a host without any test naming one outside this machine."""
    monkeypatch.setattr(http, "is_public", lambda ip: ip == "127.0.0.1" or is_public(ip))


def send(url, **options):
    options = {"allow_private": True, "resolver": Resolver(), **options}
    return WebhookChannel(SECRET, **options).send(message(url, b'{"a":1}'))


def test_each_attempt_is_signed_afresh_under_one_id(server, monkeypatch):
    class MinuteAgo(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) - timedelta(minutes=1)

    channel = WebhookChannel(SECRET, allow_private=True)
    delivery = message(f"{server.url}/in?a=b", b'{"a":1}')
    with monkeypatch.context() as patch:
        patch.setattr(http, "datetime", MinuteAgo)
        channel.send(delivery)
    channel.send(delivery)
    first, second = server.requests
    assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]
    for request in server.requests:
        assert Webhook(SECRET).verify(request.body, request.headers) == {"a": 1}
        assert (request.path, request.headers["webhook-id"]) == ("/in?a=b", KEY.digest)


@pytest.mark.parametrize(
    ("status", "answer"),
    [
        (200, Answer.ACCEPTED),
        (204, Answer.ACCEPTED),
        (302, Answer.RETRYABLE),
        (307, Answer.RETRYABLE),
        (404, Answer.RETRYABLE),
        (410, Answer.PERMANENT),
        (429, Answer.THROTTLED),
        (503, Answer.RETRYABLE),
    ],
)
def test_each_status_is_mapped_and_no_redirect_is_followed(server, status, answer):
    server.answer = Reply(status, headers={"Location": f"{server.url}/elsewhere"})
    outcome = send(server.url)
    assert (outcome.answer, outcome.gone) == (answer, status == 410)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("0", 1),
        pytest.param("9" * 5000, 86_400, id="huge"),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 1),
        ("Sun Nov  6 08:49:37 2994", 86_400),
        ("-5", None),
        ("soon", None),
    ],
)
def test_retry_after_is_honoured_within_bounds(server, header, seconds):
    server.answer = Reply(429, headers={"Retry-After": header})
    assert send(server.url).retry_after == (seconds and timedelta(seconds=seconds))


def test_retry_after_may_be_a_date(server):
    at = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    server.answer = Reply(503, headers={"Retry-After": at})
    assert timedelta(minutes=59) < send(server.url).retry_after <= timedelta(hours=1)


@pytest.mark.parametrize("fault", [SILENCE, DROP, [b"not http\r\n"]], ids=["mute", "drop", "junk"])
def test_no_answer_is_retried_as_the_id_makes_that_safe(server, fault):
    server.answer = fault
    outcome = send(server.url, timeout=0.3 if fault is SILENCE else 20)
    assert (outcome.answer, outcome.timed_out) == (Answer.RETRYABLE, fault is SILENCE)
    assert len(server.requests) == 1


def test_a_receiver_that_is_down_is_retryable():
    with closed_port() as port:
        outcome = send(f"http://127.0.0.1:{port}/token")
    assert (outcome.answer, outcome.detail) == (Answer.RETRYABLE, "Connection refused")
    assert not outcome.timed_out


def test_a_receiver_that_takes_no_connection_has_timed_out():
    # Once its backlog is full, the system leaves further connections unanswered.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as deaf,
        socket.create_connection(deaf.getsockname()),
    ):
        assert send(f"http://127.0.0.1:{deaf.getsockname()[1]}", timeout=0.2).timed_out


@pytest.mark.parametrize("secure", [False, True])
def test_headers_that_trickle_cannot_outlast_the_timeout(authority, secure):
    answer = trickle(b"HTTP/1.1 200 OK\r\nX: ", b"a")
    with HttpServer(answer, tls=server_tls(authority, "127.0.0.1") if secure else None) as server:
        assert send(server.url, timeout=0.2).timed_out


def test_a_lookup_that_hangs_cannot_outlast_the_timeout(server):
    done = threading.Event()
    outcome = send(server.url, resolver=lambda *_, **__: done.wait(5) and [], timeout=0.05)
    done.set()
    assert (outcome.answer, outcome.detail) == (Answer.RETRYABLE, "timed out")


def test_a_receivers_body_is_not_waited_for(server):
    server.answer = Reply(headers={"Content-Length": 10**12})
    assert send(server.url).answer is Answer.ACCEPTED


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_name_that_leads_to_a_private_address_gets_no_connection(server, address):
    url = f"http://hooks.test:{server.port}"
    outcome = send(url, allow_private=False, resolver=Resolver(address))
    assert outcome.answer is Answer.PERMANENT
    assert not server.sockets


def test_one_private_address_among_public_ones_is_enough(server, loopback_is_public):
    resolver = Resolver("127.0.0.1", "::ffff:127.0.0.1")
    outcome = send(f"http://hooks.test:{server.port}", allow_private=False, resolver=resolver)
    assert outcome.answer is Answer.PERMANENT
    assert not server.sockets


def test_the_checked_address_is_used_under_the_hosts_own_name(authority, loopback_is_public):
    tls, names, resolver = server_tls(authority, "hooks.test"), [], Resolver()
    tls.sni_callback = lambda sock, name, context: names.append(name)
    with HttpServer(tls=tls) as server:
        outcome = send(f"https://hooks.test:{server.port}", allow_private=False, resolver=resolver)
    assert outcome.answer is Answer.ACCEPTED
    assert resolver.asked == names == ["hooks.test"]
    assert server.requests[0].headers["host"] == f"hooks.test:{server.port}"


@pytest.mark.parametrize("trusted", [True, False], ids=["wrong name", "wrong issuer"])
def test_a_bad_certificate_gets_no_request(authority, trusted):
    tls = server_tls(*((authority, "127.0.0.1") if trusted else (trustme.CA(), "hooks.test")))
    with HttpServer(tls=tls) as server:
        outcome = send(f"https://hooks.test:{server.port}")
    assert outcome.answer is Answer.RETRYABLE
    assert "certificate" in outcome.detail
    assert "hooks.test" not in outcome.detail
    assert not server.requests


def test_only_the_open_internet_counts_as_public():
    private = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.0.0.100 192.0.2.1
        192.168.0.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
        64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1:: fc00::1 fe80::1%1 fec0::1
        ff0e::1"""
    public = ["11.0.0.1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2600::1"]
    assert list(filter(is_public, private.split() + public)) == public


@pytest.mark.parametrize(
    "answer",
    [
        Reply(body=b"12345"),
        [b"HTTP/1.1 200 OK\r\n\r\n12345"],
        [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n12\r\n3\r\n345\r\n0\r\n\r\n"],
    ],
    ids=["length", "until close", "chunked"],
)
def test_a_response_is_read_up_to_its_limit_and_no_further(server, answer):
    server.answer = answer
    client = SignedClient(SECRET, timeout=20)
    assert client.post(server.url, "id", b"{}", max_bytes=5).body == b"12345"
    with pytest.raises(TooLargeError):
        client.post(server.url, "id", b"{}", max_bytes=4)


@pytest.mark.parametrize("rest", [b"Content-Length: 9\r\n", b"Transfer-Encoding: chunked\r\n"])
def test_a_response_cut_short_is_an_error(server, rest):
    server.answer = [b"HTTP/1.1 200 OK\r\n" + rest + b"\r\n9\r\n{}"]
    with pytest.raises(PostError):
        SignedClient(SECRET, timeout=20).post(server.url, "id", b"{}", max_bytes=100)


@pytest.mark.parametrize(
    ("answer", "done"),
    [(Reply(), "accepted"), (Reply(500), "refused"), (Reply(503), "down"), (DROP, "down")],
)
def test_an_event_is_signed_under_its_own_id_and_may_go_to_a_private_host(server, answer, done):
    server.answer = answer
    event = Event("ev1", "delivery.failed", datetime(2027, 1, 2, tzinfo=UTC), {"slot": 0})
    assert WebhookPublisher(server.url, SECRET).publish(event).answer == done
    [request] = server.requests
    assert request.headers["webhook-id"] == "ev1"
    assert Webhook(SECRET).verify(request.body, request.headers) == {
        "type": "delivery.failed",
        "timestamp": "2027-01-02T00:00:00Z",
        "data": {"slot": 0},
    }
