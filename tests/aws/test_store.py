"""What is particular to DynamoDB. The promises that every store keeps are in tests/contract."""

from datetime import timedelta
from functools import partial

import pytest
from pynamodb.exceptions import PutError

from hourhand.aws import layout, schema
from hourhand.aws.clients import UnfinishedBatchError
from hourhand.aws.store import DynamoStore
from hourhand.errors import HourhandError
from hourhand.model import FORMAT_VERSION, Reason, State, changed
from hourhand.records.notes import LAYOUT
from tests.aws.tampering import intercept, watch
from tests.contract.records import NOW, delivery, insert, subscription, walk
from tests.support.stores import create_tables, new_store


@pytest.fixture
def tables(clients):
    return create_tables(clients)


@pytest.fixture
def open_store(clients, tables):
    return lambda shards=1: DynamoStore(clients, **tables, shards=shards)


def all_due(opened):
    return [s for n in range(opened.shards) for s in walk(partial(opened.due, n, NOW))]


def unprocessed(request):
    return 200, {"Responses": {}, "UnprocessedKeys": request["RequestItems"]}


def test_unprocessed_keys_are_read_again_after_growing_pauses(clients, open_store, pauses):
    table = open_store().deliveries
    first, second = insert(table, [delivery("a"), delivery("b")])
    requests = watch(clients["dynamodb"], "BatchGetItem")

    def leave_one_then_all(parsed, **_):
        if len(requests) < 4:
            [(name, items)] = parsed["Responses"].items()
            left = items.pop()
            keys = [{part: left[part] for part in (schema.GROUP, schema.REST)}]
            parsed["UnprocessedKeys"] = {name: {"Keys": keys}}

    clients["dynamodb"].meta.events.register("after-call.*.BatchGetItem", leave_one_then_all)
    assert table.get([first.key, second.key]) == {first.key: first, second.key: second}
    assert len(pauses) == 3
    assert pauses == sorted(pauses)
    assert all(read["ConsistentRead"] for r in requests for read in r["RequestItems"].values())


def test_keys_that_stay_unprocessed_are_an_error_and_never_absent(clients, open_store, pauses):
    table = open_store().deliveries
    intercept(clients["dynamodb"], "BatchGetItem", lambda request, _: unprocessed(request))
    with pytest.raises(UnfinishedBatchError):
        table.get([delivery().key])


def test_a_throttled_write_is_made_later(clients, open_store):
    table = open_store().deliveries
    throttled = 400, {"__type": "ProvisionedThroughputExceededException"}
    requests = intercept(clients["dynamodb"], "PutItem", lambda _, n: throttled if n == 1 else None)
    [row] = insert(table, [delivery()])
    assert (len(requests), table.get([row.key])) == (2, {row.key: row})


def test_a_refused_write_is_an_error_once_the_others_have_ended(clients, open_store):
    table, denied = open_store().deliveries, (400, {"__type": "AccessDeniedException"})
    intercept(clients["dynamodb"], "PutItem", lambda r, _: r["Item"]["pk"]["S"] == "0" and denied)
    rows = [delivery(str(number)) for number in range(8)]
    with pytest.raises(PutError):
        table.swap([(None, row) for row in rows])
    assert len(table.get([row.key for row in rows])) == 7


def test_an_empty_page_does_not_end_a_listing(clients, open_store):
    opened = open_store()
    [saved] = insert(opened.subscriptions, [subscription(next_due_at=NOW)])
    [row] = insert(opened.deliveries, [delivery()])

    def empty_at_first(request, _):
        last = {"pk": {"S": "a"}, "sk": {"S": '["daily","",'}}
        if "IndexName" in request:
            last |= {"part": {"S": "0"}, "at": {"N": "0"}}
        return "ExclusiveStartKey" not in request and (200, {"Items": [], "LastEvaluatedKey": last})

    intercept(clients["dynamodb"], "Query", empty_at_first)
    assert all_due(opened) == [saved]
    assert opened.ledger(saved.key, row.key.local_date) == [row]


def test_a_claim_changes_nothing_that_the_index_holds(clients, open_store):
    table = open_store(shards=16).deliveries
    requests = watch(clients["dynamodb"], "PutItem")
    [row] = insert(table, [delivery()])
    table.swap([(row, changed(row, state=State.SENDING, token=1, lease_until=NOW))])
    indexed = (schema.GROUP, schema.REST, schema.PART, schema.INSTANT, *schema.LANES.projected)
    staged, claimed = ([request["Item"][name] for name in indexed] for request in requests)
    assert staged == claimed


def test_a_full_row_costs_one_write_unit_and_expires_on_time(clients, open_store):
    table, requests = open_store().deliveries, watch(clients["dynamodb"], "PutItem")
    late = NOW + timedelta(microseconds=123_456)
    instants = ("started_at", "accepted_at", "delivered_at", "settled_at", "expires_at")
    instants += ("period_start_at", "period_end_at")
    row = delivery(
        "0b9f6c1e-52c7-4d0e-9d55-7d1f4a3e8c21",
        "fleet-renewal-summary",
        state=State.SENT,
        reason=Reason.COMPLAINED,
        zone="America/Argentina/Buenos_Aires",
        tenant="0b9f6c1e-52c7-4d0e-9d55-7d1f4a3e8c21",
        via="ses",
        attempts=1,
        token=2**62,
        version="0123456789",
        provider_id="0" * 60,
        artifact=True,
        **dict.fromkeys(instants, late),
    )
    insert(table, [row])
    item = requests[0]["Item"]
    assert sum(len(name) + len(str(*value.values())) for name, value in item.items()) < 1024
    assert item[schema.EXPIRES] == {"N": str(int(NOW.timestamp()) + 1)}


def test_subscriptions_spread_over_every_shard():
    opened = new_store("dynalite", shards=8)
    insert(opened.subscriptions, [subscription(f"user-{n}", next_due_at=NOW) for n in range(200)])
    assert min(len(opened.due(shard, NOW, None, 200).items) for shard in range(8)) >= 12


def test_fewer_shards_orphan_nothing(open_store):
    saved = [subscription(f"{n:02}", next_due_at=NOW) for n in range(12)]
    insert(open_store(shards=8).subscriptions, saved)
    assert sorted(all_due(open_store(shards=2)), key=lambda found: found.key) == saved


def test_a_running_process_learns_of_more_shards(open_store, monkeypatch):
    running = open_store(shards=2)
    open_store(shards=8)
    monkeypatch.setattr(layout, "LAYOUT_SECONDS", 0)
    assert running.shards == 8


def test_tables_of_a_newer_format_are_refused(open_store):
    notes = open_store().notes
    note = notes.get([LAYOUT])[LAYOUT]
    notes.swap([(note, changed(note, format=FORMAT_VERSION + 1))])
    with pytest.raises(HourhandError, match="Upgrade Hourhand"):
        open_store()


def test_a_page_token_does_not_open_another_accounts_listing(open_store):
    table = open_store().deliveries
    insert(table, [delivery("a", slot=slot) for slot in range(3)])
    with pytest.raises(HourhandError, match="not a page token"):
        table.page("b", table.page("a", None, 1).next, 1)
