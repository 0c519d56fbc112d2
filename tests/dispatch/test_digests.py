"""`since_last_sent`: a digest starts where the last one ended that may have arrived."""

from datetime import date, timedelta

import pytest

from hourhand.errors import ConflictError
from hourhand.model import Answer
from hourhand.service.deliveries import Selection
from hourhand.service.deliveries.actions import Action, act_on
from hourhand.service.deliveries.backfill import backfill
from hourhand.service.deliveries.explain import explain
from tests.support.operating import on_each_store
from tests.support.periods import Reporting
from tests.support.world import at


def digests(answer=None, *arguments, **options):
    """At noon on 5 January, whose digest got this answer. The day before's was sent."""
    world = Reporting("01-04 00:00", *arguments, period="since_last_sent", **options)
    world.save()
    world.until("01-04 12:00").provider.answers(answer or Answer.ACCEPTED, at("01-05 12:00"))
    return world.until("01-05 12:00")


def since(world, until):
    return [each.replace(" 09:00", "") for each in world.until(until).covered[1:]]


@on_each_store
def test_the_next_digest_covers_one_that_failed_which_then_cannot_be_retried(kind, tmp_path):
    world = digests(Answer.PERMANENT, kind, tmp_path)

    assert since(world, "01-06 12:00") == ["01-04 to 01-06"]
    with pytest.raises(ConflictError, match="digest of 2027-01-06 has covered"):
        act_on(world.engine, Action.RETRY, world.rows[1].key)


def test_a_digest_that_is_retried_in_time_is_not_covered_again():
    world = digests(Answer.PERMANENT)
    act_on(world.engine, Action.RETRY, world.rows[1].key)

    assert since(world, "01-06 12:00") == ["01-04 to 01-05", "01-05 to 01-06"]


def test_a_retry_that_races_the_next_digest_is_superseded():
    world = digests(Answer.PERMANENT)
    key = world.rows[1].key
    world.composer.meanwhile.append(lambda: act_on(world.engine, Action.RETRY, key))

    assert since(world, "01-06 12:00") == ["01-04 to 01-06"]
    assert world.outcomes[1] == "01-05 skipped superseded"


def test_an_unknown_digest_counts_as_sent_and_is_resent_as_it_was():
    world = digests(Answer.UNKNOWN).until("01-06 12:00")
    act_on(world.engine, Action.RESEND, world.rows[1].key)

    assert since(world, "01-06 13:00") == ["01-04 to 01-05", "01-05 to 01-06"]
    assert world.sent == ["01-04", "01-05", "01-05", "01-06"]


def test_an_unknown_digest_that_is_settled_as_failed_is_covered_by_the_next():
    world = digests(Answer.UNKNOWN)
    world.edit(every="week", on="mon")
    act_on(world.until("01-09 00:00").engine, Action.SETTLE_FAILED, world.rows[1].key)
    world.edit(on="sun")

    assert since(world, "01-11 00:00")[-1] == "01-04 to 01-10"


def test_a_digest_with_nothing_to_say_moves_the_last_end(monkeypatch):
    world = digests()
    with monkeypatch.context() as patch:
        patch.setattr(world.composer, "compose", lambda *_: None)
        world.until("01-06 12:00")

    assert since(world, "01-07 12:00") == ["01-04 to 01-05", "01-06 to 01-07"]


@pytest.mark.parametrize("answer", [Answer.ACCEPTED, Answer.UNKNOWN])
def test_the_last_end_of_a_digest_outlasts_its_row(answer):
    world = Reporting(period="since_last_sent", settings={"retention": timedelta(days=7)})
    world.save(every="month", on="5")
    world.provider.answers(answer, at("01-06 00:00"))
    world.until("02-01 00:00").engine.store.purge(at("02-01 00:00"))

    assert (world.rows, since(world, "02-06 00:00")) == ([], ["01-05 to 02-05"])


def test_a_backfill_of_a_digest_that_an_outage_skipped_is_refused():
    world = digests()
    world.clock.advance_to(at("01-08 12:00"))
    assert since(world, "01-08 13:00") == ["01-04 to 01-05", "01-05 to 01-08"]

    [step] = backfill(world.engine, Selection(first=date(2027, 1, 4)))

    assert (step.done, [each.key.local_date.day for each in step.refused]) == ([], [6, 7])


def test_explain_offers_a_retry_only_until_a_later_digest_has_covered_it():
    world = Reporting(period="since_last_sent")
    world.save()
    world.provider.answers(Answer.PERMANENT, at("01-04 12:00"))

    [before] = explain(world.until("01-04 13:00").engine, "a1", "2027-01-04")
    [after] = explain(world.until("01-05 13:00").engine, "a1", "2027-01-04")

    assert "`hourhand retry`" in before.remedy
    assert after.remedy == "The digest of 2027-01-05 has covered its time, so nothing is missing."
