"""The client against a server of release 0.1.0, as when a backend is upgraded before its stack."""

import io
import json

from urllib3 import HTTPResponse

from hourhand.client import Client
from tests.support.projects import SECRETS

LATER_FIELDS = {
    *("tenant", "period_start_at", "period_end_at", "via", "stamp", "stamps", "warning"),
    *("history", "opt_outs", "remains_in", "format", "migrating", "warnings", "overdue"),
    *("causes", "unpublished_events"),
}


class FirstRelease:
    """A client's `pool` that refuses later fields in a request, and leaves them out of answers."""

    def __init__(self, api):
        self._api = api

    def request(self, method, url, body, **options):
        assert not LATER_FIELDS.intersection(json.loads(body or "{}"))
        assert not any(f"{name}=" in url for name in LATER_FIELDS)
        answer = self._api.request(method, url, body, **options)
        earlier = json.loads(
            answer.data or "null",
            object_hook=lambda fields: {k: v for k, v in fields.items() if k not in LATER_FIELDS},
        )
        return HTTPResponse(io.BytesIO(json.dumps(earlier).encode()), status=answer.status)


def test_calls_that_use_nothing_new_work_before_the_server_is_upgraded(api):
    client = Client("http://127.0.0.1:9", token=SECRETS.bearer, pool=FirstRelease(api))
    client.put("a1", "daily", to="a1@example.com", zone="UTC", every="day", at="09:00")
    key = client.send_now("a1", "daily").key
    assert [row.key for row in client.deliveries("a1")] == [key]
    assert key in [each.delivery.key for each in client.explain("a1", "today") if each.delivery]
    assert client.act("cancel", key, dry_run=True).state == "cancelled"
    assert [row.key for row in client.act_on_many("cancel", keys=[key]).done] == [key]
    assert client.suppress("a1@example.com") in client.export("a1").suppressions
    client.unsuppress("a1@example.com")
    assert (len(client.halt()), client.unhalt()) == (1, [])
    assert client.status().format == 1
    client.erase("a1")
