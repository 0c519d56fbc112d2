"""Real servers on 127.0.0.1, on ports that the system picks. Each is a context manager."""

import asyncio
import json
import socket
import socketserver
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler

from aiosmtpd.smtp import SMTP

SILENCE = object()
"""As an answer: take the request, then say nothing for as long as the client waits."""
DROP = object()
"""As an answer: take the request, then close the connection."""


def server_tls(authority, *names):
    """A server's context, with a certificate for these names from a `trustme.CA`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


@contextmanager
def closed_port():
    """A port that refuses connections, held so that nothing else can listen on it."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]


class TcpServer(socketserver.ThreadingTCPServer):
    """Calls `converse(sock)` in a thread for each connection."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, converse, *, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.sockets = []
        self._converse = converse
        self._tls = tls

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()

    def finish_request(self, sock, _):
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(sock, server_side=True) if self._tls else sock as sock:
                self.sockets.append(sock)
                self._converse(sock)

    def hang_up(self):
        for sock in self.sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)


def ignore(sock):
    """Read until the client gives up."""
    while sock.recv(65536):
        pass


def trickle(start, drop):
    """Bytes that keep coming for five seconds, too often for a socket's own timeout to end it."""
    yield start
    for _ in range(500):
        time.sleep(0.01)
        yield drop


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    """By lower-case name."""
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    """Bytes, or a value to send as JSON."""
    headers: dict = field(default_factory=dict)


class HttpServer(TcpServer):
    """Keeps `requests`, and gives `answer`: a Reply, SILENCE, DROP or a function of the Request.

    An iterator of bytes is written as it is, status line and all.
    """

    def __init__(self, answer=None, *, tls=None):
        super().__init__(lambda sock: _HttpHandler(sock, ("127.0.0.1", 0), self), tls=tls)
        self.answer = answer or Reply()
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"


class _HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        self.server.requests.append(request)
        answer = self.server.answer
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Reply):
            self._reply(answer)
            return
        self.close_connection = True
        if answer is SILENCE:
            ignore(self.connection)
        elif answer is not DROP:
            for chunk in answer:
                self.wfile.write(chunk)

    do_GET = do_POST

    def _reply(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response_only(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


@dataclass
class Mail:
    sender: str
    recipients: list
    content: bytes
    secure: bool

    @property
    def parsed(self):
        return message_from_bytes(self.content, policy=policy.default)


class SmtpServer:
    """aiosmtpd, which keeps the `mails` that reach their final dot and are not refused.

    `answers` maps "MAIL", "RCPT" or "DATA" (the final dot) to a reply, SILENCE, DROP, or a function
    of the address that gives one of those or None. `tls` is for smtps; other options go to
    aiosmtpd, as `tls_context` does for STARTTLS.
    """

    def __init__(self, answers=None, *, tls=None, pipelining=False, **options):
        self.answers = answers or {}
        self.mails = []
        self.connections = []
        self._pipelining = pipelining
        self._loop = asyncio.new_event_loop()

        def connection():
            self.connections.append(SMTP(self, hostname="mail.test", loop=self._loop, **options))
            return self.connections[-1]

        listening = self._loop.create_server(connection, "127.0.0.1", 0, ssl=tls)
        self._server = self._loop.run_until_complete(listening)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'smtps' if tls else 'smtp'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def hang_up(self):
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()

    async def _hang_up(self):
        for connection in self.connections:
            if connection.transport:
                connection.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        session.host_name = hostname
        return [responses[0], *["250-PIPELINING"] * self._pipelining, *responses[1:]]

    async def handle_MAIL(self, server, session, envelope, address, options):
        def take():
            envelope.mail_from = address

        return await self._answer(server, "MAIL", address, take)

    async def handle_RCPT(self, server, session, envelope, address, options):
        return await self._answer(
            server, "RCPT", address, lambda: envelope.rcpt_tos.append(address)
        )

    async def handle_DATA(self, server, session, envelope):
        secure = server.transport.get_extra_info("ssl_object") is not None
        mail = Mail(envelope.mail_from, envelope.rcpt_tos, envelope.content, secure)
        return await self._answer(
            server, "DATA", mail.recipients[0], lambda: self.mails.append(mail)
        )

    async def _answer(self, server, step, address, take):
        answer = self.answers.get(step)
        answer = (answer(address) if callable(answer) else answer) or "250 OK"
        if answer in (SILENCE, DROP) or answer.startswith("2"):
            take()
        if answer is DROP:
            server.transport.abort()
        if answer in (SILENCE, DROP):
            await asyncio.Future()
        return answer


class LimitedSmtpServer(TcpServer):
    """Serves `limit` connections at once and turns more away with `greeting`, or with none.

    `at_dot` is a function of the recipient that gives a reply or None. A connection counts for
    `lingers` seconds after it has closed.
    """

    def __init__(self, limit, greeting="421 4.7.0 Try later", *, at_dot=None, lingers=0):
        super().__init__(self._admit)
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.limit, self.at_dot = limit, at_dot or (lambda _: time.sleep(0.005))
        self.recipients = []
        self.open = self.most_open = self.turned_away = 0
        self._greeting, self._lingers, self._lock = greeting, lingers, threading.Lock()

    def _admit(self, sock):
        with self._lock:
            if self.open >= self.limit:
                self.turned_away += 1
                if self._greeting:
                    sock.sendall(f"{self._greeting}\r\n".encode())
                return
            self.open += 1
            self.most_open = max(self.most_open, self.open)
        try:
            with sock.makefile("rb") as lines:
                for reply in self._replies(lines):
                    sock.sendall(f"{reply}\r\n".encode())
        finally:
            time.sleep(self._lingers)
            with self._lock:
                self.open -= 1

    def _replies(self, lines):
        yield "220 Hello"
        for line in lines:
            reply = None
            if line.startswith(b"RCPT"):
                to = line.decode().strip()[9:-1]
            elif line.startswith(b"DATA"):
                yield "354 Go on"
                if b".\r\n" in lines and not (reply := self.at_dot(to)):
                    self.recipients.append(to)
            yield reply or "250 OK"
