"""A server that allows only so many connections."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hourhand.channels import smtp_pool
from hourhand.channels.smtp import SmtpChannel
from hourhand.model import Answer
from tests.channels.samples import message
from tests.support.processes import wait_until
from tests.support.servers import LimitedSmtpServer, TcpServer

PEOPLE = [f"r{number:03}@customer.example" for number in range(500)]


@pytest.fixture(autouse=True)
def limit_stays_learned(monkeypatch):
    monkeypatch.setattr(smtp_pool, "TRY_MORE_SECONDS", 600)


def send_all(channel, people):
    with ThreadPoolExecutor(10) as pool:
        return Counter(pool.map(lambda to: channel.send(message(to)).answer, people))


@pytest.mark.parametrize("greeting", ["421 4.7.0 Try later", "554 Too many connections", None])
def test_ten_threads_share_three_connections_and_no_mail_is_put_off(greeting):
    with LimitedSmtpServer(3, greeting) as server, closing(SmtpChannel(server.url)) as channel:
        assert send_all(channel, PEOPLE) == {Answer.ACCEPTED: 500}
    assert sorted(server.recipients) == PEOPLE
    assert server.most_open == 3
    assert server.turned_away <= 7


def test_more_connections_are_tried_again_later(monkeypatch):
    monkeypatch.setattr(smtp_pool, "TRY_MORE_SECONDS", 0.2)
    with LimitedSmtpServer(2) as server, closing(SmtpChannel(server.url)) as channel:
        wait_until(lambda: send_all(channel, PEOPLE[:20]) and server.turned_away)
        server.limit = 10
        wait_until(lambda: send_all(channel, PEOPLE[:100]) and server.most_open >= 8)


def test_a_server_that_wants_no_connection_is_down_and_gets_many_once_it_is_back():
    with LimitedSmtpServer(0) as server, closing(SmtpChannel(server.url)) as channel:
        assert send_all(channel, PEOPLE[:30]) == {Answer.DOWN: 30}
        server.limit = 10
        wait_until(lambda: send_all(channel, PEOPLE[:100]) and server.most_open >= 8)


def test_a_server_that_is_slow_to_turn_everyone_away_is_down_and_not_busy():
    with TcpServer(lambda sock: (time.sleep(0.2), sock.sendall(b"421 Later\r\n"))) as server:
        channel = SmtpChannel(f"smtp://127.0.0.1:{server.port}", timeout=1.5)
        assert send_all(channel, PEOPLE[:10]) == {Answer.DOWN: 10}


def test_a_connection_that_the_server_still_counts_after_a_refusal_puts_no_mail_off():
    refusals = dict.fromkeys(PEOPLE[:30:10], "550 5.7.1 No")
    with (
        LimitedSmtpServer(1, at_dot=refusals.get, lingers=0.05) as server,
        closing(SmtpChannel(server.url)) as channel,
    ):
        assert send_all(channel, PEOPLE[:40]) == {Answer.ACCEPTED: 37, Answer.REFUSED: 3}


def test_a_limit_that_is_told_only_after_the_mail_is_learned_too():
    def at_dot(_):
        time.sleep(0.005)
        return "432 4.3.2 Concurrent connections limit exceeded" if server.open > 3 else None

    with (
        LimitedSmtpServer(100, at_dot=at_dot) as server,
        closing(SmtpChannel(server.url)) as channel,
    ):
        answers = send_all(channel, PEOPLE[:200])
    assert set(answers) == {Answer.ACCEPTED, Answer.THROTTLED}
    assert answers[Answer.THROTTLED] < 20


def test_a_send_that_gets_no_connection_in_time_is_waiting():
    go_on = threading.Event()
    with (
        LimitedSmtpServer(1, at_dot=lambda _: go_on.wait(30) and None) as server,
        closing(SmtpChannel(server.url, timeout=3)) as channel,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(channel.send, message())
        wait_until(lambda: server.open)
        assert channel.send(message()).answer is Answer.THROTTLED
        go_on.set()
        assert first.result().answer is Answer.ACCEPTED
        assert channel.send(message()).answer is Answer.ACCEPTED
