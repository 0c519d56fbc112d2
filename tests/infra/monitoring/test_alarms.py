"""Which alarms fire, as judged by the model in tests/support/cloudwatch.py."""

from datetime import timedelta

import pytest

from hourhand.model import Answer, Origin
from hourhand.service import subscriptions
from hourhand.service.deliveries import actions
from hourhand.service.health import switch
from tests.infra.monitoring.watched import NAME, REPORTS, reconcile_once, say_nothing, spoil
from tests.support.cloudwatch import identity, queries_of
from tests.support.world import at, ledger


def test_model_a_fresh_deploy_and_a_quiet_night_fire_nothing(plain):
    site = plain.deploy(start="01-04 00:00")
    site.until("01-04 00:06", down=["tick", "reconcile"])
    assert site.until("01-04 03:00") == set()


def test_model_a_morning_on_time_fires_nothing_even_with_a_passing_error(plain):
    site = plain.deploy()
    for report in REPORTS:
        site.subscribe(report, 30)
    site.provider.answers(Answer.RETRYABLE, at("01-04 09:01"))
    assert site.until("01-04 09:30") == set()
    assert len(site.provider.received) == 60


def test_model_a_dead_tick_pages_nobody_while_reconcile_delivers_on_time(plain):
    site = plain.deploy()
    site.subscribe("daily", at="09:03")
    assert site.until("01-04 09:30", down=["tick"]) == set()
    assert len(site.provider.received) == 1


def test_model_silence_from_both_rules_fires_the_heartbeats_and_they_clear(plain):
    site = plain.deploy()
    site.until("01-04 09:00")
    assert site.until("01-04 09:11", down=["tick", "reconcile"]) == {"watermark-stopped"}
    site.until("01-04 09:21", down=["tick", "reconcile"])
    assert site.firing == {"watermark-stopped", "reconcile-stopped"}
    site.until("01-04 09:26")
    assert site.firing == set()


def test_model_a_dead_reconcile_is_noticed_though_the_tick_runs(plain):
    assert plain.deploy().until("01-04 08:35", down=["reconcile"]) == {"reconcile-stopped"}


def test_model_scans_that_never_finish_fire_the_watermark_and_the_overdue_alarm(plain, monkeypatch):
    site = plain.deploy()
    site.subscribe("daily")
    monkeypatch.setattr("hourhand.dispatch.tick.stage", lambda engine, items, deadline: not items)
    assert site.until("01-04 09:15") == {"watermark-stopped", "staging-overdue"}


def test_model_dead_workers_page_for_each_report_at_its_own_target(plain):
    site = plain.deploy()
    for report in REPORTS:
        site.subscribe(report)
    assert site.until("01-04 09:05", down=["workers"]) == set()
    assert site.until("01-04 09:30", down=["workers"]) == {"still-unsent/daily"}
    assert site.until("01-04 09:31") == {"still-unsent/daily", "sent-late/daily"}
    site.until("01-04 09:40")
    assert site.firing == set()


@pytest.mark.parametrize("stack", ["plain", "shadowed"])
@pytest.mark.parametrize(
    ("answer", "alarm"), [(Answer.PERMANENT, "failed"), (Answer.UNKNOWN, "unknown")]
)
def test_model_one_failed_or_unknown_delivery_pages(request, stack, answer, alarm):
    site = request.getfixturevalue(stack).deploy(start="01-04 08:55")
    site.subscribe("daily")
    site.provider.answers(answer, at("01-04 09:01"))
    assert site.until("01-04 09:10") == {alarm}


def test_model_a_delivery_skipped_as_late_pages_and_its_backfill_is_not_late(plain):
    site = plain.deploy(start="01-04 08:55")
    site.subscribe("daily")
    site.until("01-04 10:05", down=["workers"])
    assert site.until("01-04 10:06") == {"still-unsent/daily", "skipped-as-late"}
    [row] = ledger(site.engine)
    [subscription] = subscriptions.listing(site.engine)
    again = actions.reopened(row, subscription, Origin.BACKFILL, site.clock.now())
    site.run(lambda: actions.commit(site.engine, [(row, again)]))
    assert "sent-late/daily" not in site.until("01-04 10:10")
    assert len(site.provider.received) == 1


def test_model_a_subscription_set_aside_pages_once_and_does_not_flap(plain):
    site = plain.deploy(start="01-04 08:45")
    spoil(site, *site.subscribe("daily"))
    assert site.until("01-04 08:55") == {"set-aside"}
    for minute in range(0, 200, 2):
        site.until(f"01-04 {9 + minute // 60:02}:{minute % 60:02}")
        assert site.firing == {"set-aside"}


@pytest.mark.parametrize(
    ("recipients", "but", "fired"),
    [(20, None, {"nothing-to-say/digest"}), (40, "a7", set()), (5, None, set())],
)
def test_model_a_report_pages_when_it_has_nothing_to_say_to_anyone(plain, recipients, but, fired):
    site = plain.deploy(start="01-04 08:55")
    site.subscribe("digest", recipients)
    say_nothing(site, but)
    assert site.until("01-04 09:05") == fired


@pytest.mark.parametrize(
    ("mails", "event_type", "bad", "fired"),
    [
        (200, "Bounce", 10, {"bounce-rate"}),
        (200, "Bounce", 9, set()),
        (10, "Bounce", 5, set()),
        (500, "Complaint", 3, {"complaint-rate"}),
        (500, "Complaint", 1, set()),
        (10, "Complaint", 3, set()),
    ],
)
def test_model_reputation_pages_only_on_enough_mail(
    plain, ses_reports, mails, event_type, bad, fired
):
    site = plain.deploy(start="01-04 08:59")
    site.subscribe("daily", mails)
    site.until("01-04 09:01")
    rows = ledger(site.engine)
    ses_reports(site, "Delivery", rows[bad:] if event_type == "Bounce" else rows)
    ses_reports(site, event_type, rows[:bad])
    assert site.until("01-04 09:02") == fired


def test_model_a_repeated_event_and_mail_that_ses_never_tried_do_not_count(plain, ses_reports):
    site = plain.deploy(start="01-04 08:59")
    site.subscribe("daily", 240)
    site.until("01-04 09:01")
    rows = ledger(site.engine)
    for _ in range(2):
        ses_reports(site, "Delivery", rows[40:])
        ses_reports(site, "Bounce", rows[:9])
        ses_reports(site, "Bounce", rows[9:30], bounceSubType="OnAccountSuppressionList")
        ses_reports(site, "Complaint", rows[30:40], complaintSubType="OnAccountSuppressionList")
        ses_reports(site, "Complaint", rows[-2:])
    counted = {
        name: len(values)
        for (_, name, dimensions, _), values in site.values.items()
        if len(dimensions) == 1
    }
    assert [counted[name] for name in ("DueToDelivered", "Bounced", "Complained")] == [200, 9, 2]
    assert site.until("01-04 09:02") == set()


@pytest.mark.parametrize(
    ("alarm", "readings", "fires"),
    [
        ("unhealthy", {"m": [0, 0, 3]}, False),
        ("unhealthy", {"m": [0, 1, 1]}, True),
        ("unhealthy", {"m": [1, None, 1]}, True),
        ("unhealthy", {"m": [1, 1, 0, 0]}, False),
        ("api-errors", {"errors": [1, 1, 1], "requests": [1, 1, 1]}, True),
        ("api-errors", {"errors": [900], "requests": [30_000]}, True),
        ("api-errors", {"errors": [2], "requests": [2]}, False),
        ("api-errors", {"errors": [9], "requests": [30_000]}, False),
        ("throttled", {"worker": [40]}, False),
        ("throttled", {"worker": [40, 0], "api": [0, 1]}, True),
        ("feedback-late", {"m": [12 * 60]}, False),
        ("feedback-late", {"m": [16 * 60]}, True),
    ],
)
def test_model_lasting_trouble_pages_and_a_blip_does_not(plain, alarm, readings, fires):
    """The readings are five minutes apart, and the last is now."""
    site = plain.deploy()
    for id, values in readings.items():
        key, _, _ = queries_of(plain.alarms[alarm])[1][id]
        for back, value in enumerate(reversed(values)):
            if value is not None:
                site.values[key].append((site.clock.now() - back * timedelta(minutes=5), value))
    assert site.firing == ({alarm} if fires else set())


def test_model_a_halt_that_is_left_on_pages_until_it_is_lifted(plain):
    site = plain.deploy()

    def firing_at(time):
        site.until(f"01-04 {time}")
        reconcile_once(site)
        return site.firing

    assert firing_at("08:05") == firing_at("08:10") == set()
    switch.halt(site.engine, why="wrong prices")
    assert [firing_at("08:15"), firing_at("08:20")] == [set(), {"unhealthy"}]
    switch.unhalt(site.engine)
    assert [firing_at("08:25"), firing_at("08:30")] == [{"unhealthy"}, set()]


def test_model_one_dead_letter_pages(plain):
    site = plain.deploy()
    [(key, _, _)] = queries_of(plain.alarms["dead-letters/jobs"])[1].values()
    site.values[key].append((site.clock.now(), 0))
    assert site.until("01-04 08:01") == set()
    site.values[key].append((site.clock.now(), 1))
    assert site.until("01-04 08:02") == {"dead-letters/jobs"}


def test_model_a_shadow_report_pages_for_nothing(shadowed):
    site = shadowed.deploy(start="01-04 08:45")
    site.subscribe("trial", 2)
    site.subscribe("trial", 30, label="silent", at="10:10")
    spoil(site, *site.subscribe("trial", label="spoilt"))
    say_nothing(site)
    site.until("01-04 10:05", down=["workers"])
    assert site.until("01-04 10:15") == set()
    for name in ("SkippedLate", "SetAside", "NothingToSay"):
        assert identity("Hourhand", name, {"Stack": NAME}, "Count") in site.values
