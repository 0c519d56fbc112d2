from datetime import date

import pytest

from hourhand.errors import HourhandError, NotFoundError
from hourhand.model import Answer, State
from hourhand.service import deliveries
from hourhand.service.deliveries.finding import Selection, find
from hourhand.service.tokens import write_token
from tests.support.operating import failed, on_each_store, rewire, watch
from tests.support.stores import new_store
from tests.support.world import at

TROUBLE = Selection(states=(State.FAILED, State.UNKNOWN))


def mixed(store=None):
    """Four accounts: failed on the 4th, unknown on the 5th, sent on the 6th, staged on the 7th."""
    world = failed(4, store=store)
    world.provider.answers(Answer.UNKNOWN, at("01-05 10:00"))
    return world.until("01-07 08:55")


def keys(rows):
    return sorted(row.key for row in rows)


@on_each_store
def test_pages_give_every_match_once_and_only_a_plain_listing_scans(kind, tmp_path, monkeypatch):
    world = mixed(new_store(kind, tmp_path))
    rows = world.rows
    reads = watch(monkeypatch, world.engine.store.deliveries, "page")
    for selection, wanted, scans in [
        (TROUBLE, rows[0::4] + rows[1::4], False),
        (Selection(states=(State.PENDING,), report="daily"), rows[3::4], False),
        (Selection(states=(State.FAILED,), first=date(2027, 1, 5)), [], False),
        (Selection(account="a2", first=date(2027, 1, 5), last=date(2027, 1, 6)), rows[9:11], False),
        (Selection(keys=tuple(keys(rows[:7] * 2))), rows[:7], False),
        (Selection(keys=()), [], False),
        (Selection(states=(State.SENT,)), rows[2::4], True),
        (Selection(label="other"), [], True),
    ]:
        reads.clear()
        pages = [deliveries.page(world.engine, selection, None, 3)]
        while pages[-1].next:
            pages.append(deliveries.page(world.engine, selection, pages[-1].next, 3))
        assert all(len(page.items) <= 3 for page in pages)
        assert keys(row for page in pages for row in page.items) == keys(wanted)
        assert keys(find(world.engine, selection)) == keys(wanted)
        assert any(group is None for group, *_ in reads) is scans


def test_a_removed_reports_failures_are_still_found():
    world = rewire(failed(), reports={})
    assert keys(find(world.engine, TROUBLE)) == keys(world.rows)


def test_a_mistyped_report_is_an_error_not_an_empty_list():
    with pytest.raises(NotFoundError, match="dialy"):
        list(find(failed().engine, Selection(report="dialy", states=(State.FAILED,))))


@on_each_store
def test_a_bad_token_is_refused_in_words(kind, tmp_path):
    engine = failed(store=new_store(kind, tmp_path)).engine
    inner = write_token([["attention", "daily", 0], "junk"])
    for token in ["junk", "é", write_token([["attention", "daily", 99], None]), inner]:
        with pytest.raises(HourhandError, match="page"):
            deliveries.page(engine, TROUBLE, token, 10)


def test_dates_in_the_wrong_order_are_refused():
    with pytest.raises(HourhandError, match="Swap"):
        Selection(first=date(2027, 1, 5), last=date(2027, 1, 4))
