import pytest

from hourhand.errors import HourhandError
from hourhand.model import Policy, Quota
from hourhand.service.subscriptions.forecast import Peak, forecast
from tests.support.operating import on_each_store, rewire, tamper
from tests.support.stores import new_store
from tests.support.world import World, at


def load(found):
    return {f"{minute.start_at:%d %H:%M}": minute.deliveries for minute in found.minutes}


@on_each_store
def test_the_forecast_is_what_is_then_sent_staged_rows_included(kind, tmp_path):
    world = World(store=new_store(kind, tmp_path))
    world.save_many(3)
    world.save("twice", at=["09:00:30", "17:00"], zone="America/New_York")
    world.save("paused", status="paused")
    world.save("covered", last_sent="2027-01-04")
    world.save("friday", every="week", on="fri")
    found = forecast(world.until("01-04 08:55").engine, Quota())
    assert load(found) == {"04 09:00": 3, "04 14:00": 1, "04 22:00": 1}
    assert len(world.until("01-05 08:55").sent) == found.deliveries


def test_what_is_overdue_counts_now_unless_it_will_be_skipped():
    world = World(catch_up=2)
    world.save_many(2)
    tamper(world, schedule="{")
    world.outage(at("01-20 00:00"))
    assert load(forecast(world.until("01-10 12:00").engine, Quota())) == {
        "10 12:00": 2,
        "11 09:00": 1,
    }


def test_mail_that_comes_due_before_a_peak_has_drained_joins_it():
    world = World()
    world.save_many(60)
    world.save("joins", at="09:05")
    world.save("alone", at="09:30")
    found = forecast(world.engine, Quota(per_second=0.125, per_day=50))
    assert (found.rate, found.daily_cap, found.over_cap) == (0.1, 40, 22)
    assert found.peaks == [
        Peak(at("01-04 09:00"), 61, 610, 600, ["daily"]),
        Peak(at("01-04 09:30"), 1, 10, 10, []),
    ]
    assert forecast(world.engine, Quota(0.125), rate=2).peaks[0].drain_seconds == 30


@pytest.mark.parametrize("policy", [{"channel": "webhook"}, {"shadow": True}])
def test_only_real_mail_uses_the_providers_rate(policy):
    world = World()
    world.save()
    rewire(world, reports={"daily": Policy(name="daily", **policy)})
    found = forecast(world.engine, Quota(1))
    assert (found.deliveries, found.mails, found.peaks) == (1, 0, [])


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_rate_that_cannot_be_is_refused(rate):
    with pytest.raises(HourhandError, match="`rate`"):
        forecast(World().engine, Quota(), rate)
