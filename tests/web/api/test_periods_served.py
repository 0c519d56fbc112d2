from datetime import date

from tests.support.world import at
from tests.web.api.served import DAILY


def test_the_client_sends_a_dates_period_and_lists_what_has_finished(api):
    api.client.put("a1", "daily", **DAILY, end=date(2027, 1, 5))
    api.world.until("01-06 12:00")
    assert [each.status for each in api.client.subscriptions(status="finished")] == ["finished"]

    sent = api.client.send_now("a1", "daily", date=date(2027, 1, 4))

    assert (sent.period_start_at, sent.period_end_at) == (at("01-02 23:00"), at("01-03 23:00"))
    assert api.client.get("a1", "daily").status == "active"
