from contextlib import closing

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from hourhand.channels.smtp import SmtpChannel
from hourhand.channels.smtp_url import SmtpUrl, Tls
from hourhand.errors import HourhandError
from hourhand.model import Answer
from tests.channels.samples import message
from tests.support.servers import SmtpServer, server_tls

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


class Logins(list):
    def __call__(self, server, session, envelope, mechanism, data):
        self.append((data.login.decode(), data.password.decode()))
        return AuthResult(success=data.password != b"wrong", handled=False)


def send(server, login="", query=""):
    with closing(SmtpChannel(server.url.replace("//", f"//{login}") + query)) as channel:
        return channel.send(message())


@pytest.mark.parametrize("mode", ["tls", "tls_context"])
@pytest.mark.parametrize("without", ["PLAIN", "LOGIN"])
def test_login_and_mail_go_over_verified_tls(authority, mode, without):
    logins = Logins()
    with SmtpServer(
        authenticator=logins,
        auth_require_tls=mode == "tls_context",
        auth_exclude_mechanism=[without],
        **{mode: server_tls(authority, "127.0.0.1")},
    ) as server:
        assert send(server, "me%40corp:p%2F%C3%A4ss+@").answer is Answer.ACCEPTED
    assert logins == [("me@corp", "p/äss+")]
    assert [mail.secure for mail in server.mails] == [True]


@pytest.mark.parametrize("mode", ["tls", "tls_context"])
@pytest.mark.parametrize("fault", ["issuer", "name"])
def test_a_bad_certificate_gets_nothing_and_fails_no_recipient(authority, mode, fault):
    tls = {
        "issuer": server_tls(trustme.CA(), "127.0.0.1"),
        "name": server_tls(authority, "other.test"),
    }[fault]
    logins = Logins()
    with SmtpServer(authenticator=logins, auth_require_tls=False, **{mode: tls}) as server:
        outcome = send(server, "me:pass@")
    assert outcome.answer is Answer.DOWN
    assert "certificate" in outcome.detail
    assert not logins
    assert not server.mails


def test_a_wrong_password_is_tried_once_and_fails_no_recipient(authority):
    logins = Logins()
    with SmtpServer(authenticator=logins, tls_context=server_tls(authority, "127.0.0.1")) as server:
        outcome = send(server, "me:wrong@")
    assert (outcome.answer, outcome.detail) == (Answer.DOWN, "login refused: 535")
    assert len(logins) == 1


def test_a_password_goes_in_the_clear_only_where_the_url_says_so():
    logins = Logins()
    with SmtpServer(authenticator=logins, auth_require_tls=False) as server:
        outcome = send(server, "me:pass@")
        assert outcome.answer is Answer.DOWN
        assert "STARTTLS" in outcome.detail
        assert not logins
        assert send(server, "me:pass@", "?tls=off").answer is Answer.ACCEPTED


@pytest.mark.parametrize(
    ("text", "port", "tls"),
    [
        ("smtp://mail.example", 25, Tls.STARTTLS),
        ("smtp://localhost.example:2525/", 2525, Tls.STARTTLS),
        ("smtp://me:pass@mail.example\n", 587, Tls.STARTTLS),
        ("smtps://mail.example", 465, Tls.IMPLICIT),
        ("smtp://mail.example?tls=off", 25, Tls.OFF),
        ("smtp://localhost:2525", 2525, Tls.OFF),
        ("smtp://[::1]:2525", 2525, Tls.OFF),
        ("smtp://127.0.0.1?tls=required", 25, Tls.STARTTLS),
    ],
)
def test_tls_is_required_except_on_loopback_or_by_request(text, port, tls):
    url = SmtpUrl.parse(text)
    assert (url.port, url.tls) == (port, tls)
    assert "pass" not in repr(url)


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@mail.example",
        "http://me:hunter2@mail.example",
        "smtp://me:hunter2@",
        "smtp://me:hunter2/x@mail.example",
        "smtp://me:25/hunter2@mail.example",
        "smtp://me:25#hunter2@mail.example",
        "smtp://me:[hunter2@mail.example",
        "smtp://hunter2@mail.example",
        "smtp://me:hunter2@mail.example:465",
        "smtp://me:hunter2@mail.example?tls=maybe",
        "smtps://me:hunter2@mail.example?tls=off",
    ],
)
def test_a_bad_url_is_refused_without_showing_the_password(url):
    with pytest.raises(HourhandError, match="SMTP URL") as caught:
        SmtpChannel(url)
    assert "hunter2" not in str(caught.value)
