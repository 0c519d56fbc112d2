"""A record says where its mail went."""

import pytest

from hourhand.channels.outbox import OutboxChannel
from hourhand.model import Answer, Outcome, changed
from hourhand.service.deliveries.explain import explain
from hourhand.service.views import delivery_view
from tests.support.world import World


def sent_by(send):
    world = World()
    world.provider.send = send
    world.save()
    return world.until("01-04 09:05")


def told(world):
    [found] = explain(world.engine, "a1")
    return " ".join([found.summary, *(moment.text for moment in found.timeline)])


def test_real_mail_names_its_server():
    world = sent_by(lambda _: Outcome(Answer.ACCEPTED, via="smtp mail.example.com"))
    assert "via smtp mail.example.com and accepted" in told(world)
    assert delivery_view(world.rows[0])["via"] == "smtp mail.example.com"


@pytest.mark.parametrize("via", ["outbox", ""], ids=["recorded", "older row"])
def test_a_file_in_the_outbox_is_never_said_to_be_accepted(tmp_path, via):
    world = sent_by(OutboxChannel(tmp_path).send)
    [row] = world.rows
    assert row.via == "outbox"
    world.engine.store.deliveries.swap([(row, changed(row, via=via))])
    assert "mailed to nobody" in told(world)
    assert "accepted" not in told(world)
    assert delivery_view(world.rows[0])["via"] == "outbox"
