from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from hourhand.addresses import parse_address
from hourhand.channels import smtp_pool
from hourhand.channels.smtp import SmtpChannel
from hourhand.model import Answer
from tests.channels.samples import MAIL, message
from tests.support.servers import DROP, SILENCE, SmtpServer, TcpServer, closed_port, ignore, trickle


@pytest.fixture(params=[False, True], ids=["lock-step", "pipelined"])
def server(request):
    with SmtpServer(pipelining=request.param) as server:
        yield server


@pytest.fixture
def channel(server):
    with closing(SmtpChannel(server.url)) as channel:
        yield channel


def test_an_accepted_mail_arrives_once_at_its_punycode_address(server, channel):
    server.answers["DATA"] = "250 2.0.0 Ok: queued as 4F2A91C3"
    outcome = channel.send(message(to=parse_address("zoe@bücher.example")))
    [mail] = server.mails
    assert (outcome.answer, outcome.provider_id) == (Answer.ACCEPTED, "4F2A91C3")
    assert outcome.via == "smtp 127.0.0.1"
    assert (mail.sender, mail.content) == ("reports@sender.example", MAIL)
    assert mail.recipients == ["zoe@xn--bcher-kva.example"]


@pytest.mark.parametrize(
    ("body", "content"),
    [
        (b".a\r\n.\r\n..\r\nb", b".a\r\n.\r\n..\r\nb\r\n"),
        (b"a\n.\nQUIT\r.\rb\n", b"a\r\n.\r\nQUIT\r\n.\r\nb\r\n"),
        ("é\r\n\r\n".encode(), "é\r\n\r\n".encode()),
    ],
)
def test_no_content_can_end_a_mail_early(server, channel, body, content):
    assert channel.send(message(body=body)).answer is Answer.ACCEPTED
    assert [mail.content for mail in server.mails] == [content]


def test_an_address_cannot_add_a_command(server, channel):
    outcome = channel.send(message(to="zoe@customer.example>\r\nRCPT TO:<eve@other.example"))
    assert outcome.answer is Answer.PERMANENT
    assert not server.connections


@pytest.mark.parametrize(
    ("step", "reply", "answer"),
    [
        ("MAIL", "451 4.3.0 Try later", Answer.RETRYABLE),
        ("MAIL", "421 Closing", Answer.DOWN),
        ("MAIL", "530 5.7.0 Log in first", Answer.DOWN),
        ("MAIL", "550 Not from you", Answer.REFUSED),
        ("MAIL", "550 5.1.1 No such sender", Answer.REFUSED),
        ("MAIL", "552 5.3.4 Too large", Answer.PERMANENT),
        ("MAIL", "552 Too large", Answer.PERMANENT),
        ("RCPT", "450 4.2.0 <zoe@customer.example>: Greylisted", Answer.RETRYABLE),
        ("RCPT", "450 4.1.1 User unknown", Answer.RETRYABLE),
        ("RCPT", "450 5.1.1 User unknown", Answer.RETRYABLE),
        ("RCPT", "450 4.2.1 The user is receiving mail too quickly", Answer.RETRYABLE),
        ("RCPT", "452 4.2.2 The account that you tried to reach is over quota", Answer.RETRYABLE),
        ("RCPT", "421 Closing", Answer.RETRYABLE),
        ("RCPT", "550 5.1.1 zoe: User unknown in relay recipient table", Answer.NO_MAILBOX),
        ("RCPT", "550-5.1.1 No such account.\r\n550 5.1.1 Check it.", Answer.NO_MAILBOX),
        ("RCPT", "550 5.1.10 RESOLVER.ADR.RecipientNotFound", Answer.NO_MAILBOX),
        ("RCPT", "550 5.1.11 Something else", Answer.REFUSED),
        ("RCPT", "550 No such user", Answer.REFUSED),
        ("RCPT", "550 5.7.1 Blocked, see section 5.1.1", Answer.REFUSED),
        ("RCPT", "550 5.7.1 <daily-quota@customer.example>: Blocked", Answer.REFUSED),
        ("RCPT", "552 5.2.2 Quota exceeded", Answer.REFUSED),
        ("RCPT", "552 5.7.0 Quota exceeded for this user", Answer.REFUSED),
        ("RCPT", "550 Recipient has exceeded their quota", Answer.REFUSED),
        ("RCPT", "451 4.7.0 Rate limit exceeded for this recipient", Answer.RETRYABLE),
        ("DATA", "554 5.0.0 User quota exceeded", Answer.REFUSED),
        ("RCPT", "552 Mailbox quota exceeded", Answer.REFUSED),
        ("RCPT", "554 5.7.1 <zoe@customer.example>: Relay access denied", Answer.REFUSED),
        ("RCPT", "553 5.7.1 Sender address rejected: not owned by user", Answer.REFUSED),
        ("RCPT", "530 5.7.0 Log in first", Answer.REFUSED),
        ("RCPT", "501 5.1.3 Bad recipient address syntax", Answer.PERMANENT),
        ("DATA", "451 4.3.0 Queue full", Answer.RETRYABLE),
        ("DATA", "550 5.1.1 No such user", Answer.REFUSED),
        ("DATA", "554 5.7.1 Spam", Answer.REFUSED),
        ("DATA", "552 5.7.0 Blocked", Answer.REFUSED),
        ("DATA", "550 The example.com domain is not verified", Answer.REFUSED),
        ("DATA", "552 5.3.4 Message limit exceeded", Answer.PERMANENT),
        ("DATA", "552 Message is too long.", Answer.PERMANENT),
        ("DATA", "500 Line too long", Answer.PERMANENT),
        ("DATA", "554 5.6.0 Corrupt message content", Answer.PERMANENT),
    ],
)
def test_a_refusal_is_mapped_and_does_not_touch_the_next_mail(server, channel, step, reply, answer):
    channel.send(message())
    server.answers = {step: reply}
    outcome = channel.send(message())
    assert outcome.answer is answer
    assert reply[:3] in outcome.detail
    assert "zoe" not in outcome.detail
    server.answers = {}
    assert channel.send(message(to="next@customer.example")).answer is Answer.ACCEPTED
    assert [mail.recipients for mail in server.mails[1:]] == [["next@customer.example"]]


@pytest.mark.parametrize("step", ["MAIL", "RCPT", "DATA"])
@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ("550 5.7.0 Requested action not taken: too many emails per second", 1),
        ("454 Throttling failure: Maximum sending rate exceeded", 1),
        ("421 4.4.2 Message submission rate for this client has exceeded the limit", 1),
        ("450 4.7.1 Quota of 10 per second exceeded", 1),
        ("432 4.3.2 Concurrent connections limit exceeded", 1),
        ("454 Throttling failure: Daily message quota exceeded", 600),
        ("550 5.4.5 Daily user sending limit exceeded", 600),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", 600),
        ("552 Daily limit reached", 600),
        ("550 User has exceeded the sending quota", 600),
        ("450 4.7.1 Recipient address rejected: Rate limit reached", 1),
    ],
)
def test_a_rate_or_a_quota_is_waiting_whatever_its_code(server, channel, step, reply, seconds):
    server.answers = {step: reply}
    outcome = channel.send(message(to="daily@customer.example"))
    assert (outcome.answer, outcome.retry_after) == (Answer.THROTTLED, timedelta(seconds=seconds))


@pytest.mark.parametrize("fault", [SILENCE, DROP], ids=["silence", "drop"])
@pytest.mark.parametrize(("pipelining", "answer"), [(False, Answer.DOWN), (True, Answer.RETRYABLE)])
def test_a_lost_connection_is_down_only_until_a_recipient_is_named(fault, pipelining, answer):
    with SmtpServer({"MAIL": fault}, pipelining=pipelining) as server:
        channel = SmtpChannel(server.url, timeout=0.9 if fault is SILENCE else 30)
        assert channel.send(message()).answer is answer


@pytest.mark.parametrize("fault", [SILENCE, DROP, "what?"], ids=["silence", "drop", "nonsense"])
@pytest.mark.parametrize(("step", "answer"), [("RCPT", Answer.RETRYABLE), ("DATA", Answer.UNKNOWN)])
def test_only_no_answer_after_the_final_dot_is_unknown(fault, step, answer):
    with SmtpServer({step: fault}) as server:
        channel = SmtpChannel(server.url, timeout=0.6 if fault is SILENCE else 30)
        assert channel.send(message()).answer is answer
        assert len(server.connections) == 1


def test_an_unanswered_mail_on_a_reused_connection_is_not_sent_again(server, channel):
    channel.send(message())
    server.answers["DATA"] = DROP
    assert channel.send(message()).answer is Answer.UNKNOWN
    assert len(server.mails) == 2


def test_a_connection_lost_inside_the_mail_is_retryable():
    def converse(sock):
        for reply in (b"220", b"250", b"250", b"250", b"354"):
            sock.sendall(reply + b" ok\r\n")
            sock.recv(1000)

    with TcpServer(converse) as server:
        channel = SmtpChannel(f"smtp://127.0.0.1:{server.port}")
        assert channel.send(message(body=b"a" * 20_000_000)).answer is Answer.RETRYABLE


def test_a_closed_port_is_down():
    with closed_port() as port:
        outcome = SmtpChannel(f"smtp://127.0.0.1:{port}").send(message())
    assert (outcome.answer, outcome.detail) == (Answer.DOWN, "not sent: Connection refused")


@pytest.mark.parametrize(
    ("greeting", "answer"),
    [
        (b"554 No service", Answer.DOWN),
        (b"421 Too busy", Answer.DOWN),
        (b"421 Too many concurrent SMTP connections", Answer.THROTTLED),
    ],
)
def test_a_refused_greeting_fails_no_recipient(greeting, answer):
    with TcpServer(lambda sock: (sock.sendall(greeting + b"\r\n"), ignore(sock))) as server:
        outcome = SmtpChannel(f"smtp://127.0.0.1:{server.port}").send(message())
    assert outcome.answer is answer
    assert greeting.decode() in outcome.detail


def test_a_server_that_trickles_cannot_outlast_the_timeout():
    def converse(sock):
        for chunk in trickle(b"220-", b"wait"):
            sock.sendall(chunk)

    with TcpServer(converse) as server:
        outcome = SmtpChannel(f"smtp://127.0.0.1:{server.port}", timeout=0.2).send(message())
    assert (outcome.answer, outcome.detail) == (Answer.DOWN, "not sent: timed out")


def test_threads_share_a_few_connections_and_each_mail_arrives_once(server, channel):
    addresses = [f"r{number:03}@customer.example" for number in range(100)]
    with ThreadPoolExecutor(5) as pool:
        outcomes = list(pool.map(lambda to: channel.send(message(to, to.encode())), addresses))
    assert {outcome.answer for outcome in outcomes} == {Answer.ACCEPTED}
    received = sorted((*mail.recipients, mail.content.decode().strip()) for mail in server.mails)
    assert received == [(to, to) for to in addresses]
    assert len(server.connections) <= 5


def test_a_connection_that_the_server_closed_costs_no_attempt(server, channel):
    channel.send(message())
    server.hang_up()
    assert channel.send(message()).answer is Answer.ACCEPTED
    assert len(server.mails) == 2


@pytest.mark.parametrize("fault", [SILENCE, "421 Idle", "552 Too many"], ids=["mute", "421", "552"])
def test_a_connection_that_has_gone_stale_costs_no_attempt(fault):
    with SmtpServer() as server, closing(SmtpChannel(server.url, timeout=2)) as channel:
        channel.send(message())
        server.answers["MAIL"] = lambda _: fault if len(server.connections) == 1 else None
        assert channel.send(message()).answer is Answer.ACCEPTED
        assert len(server.mails) == 2


def test_a_connection_left_idle_is_not_reused(server, channel, monkeypatch):
    channel.send(message())
    monkeypatch.setattr(smtp_pool, "MAX_IDLE_SECONDS", 0)
    channel.send(message())
    assert len(server.connections) == 2


def test_a_refusal_keeps_the_senders_domain_though_the_recipient_shares_it(server, channel):
    server.answers = {"DATA": "550 The sender.example domain is not verified for zoe"}
    outcome = channel.send(message(to="zoe@sender.example"))
    assert outcome.detail == "550 The sender.example domain is not verified for [hidden]"
