import pytest

from hourhand.client import NotFoundError
from hourhand.web.api import limits
from tests.support.world import fields


@pytest.fixture
def edited(api, monkeypatch):
    """Seven changes of two subscriptions, all at one instant, and pages of three."""
    monkeypatch.setattr(limits, "LOG_PAGE", 3)
    api.client.put(**fields())
    api.client.put(**fields(label="a b/c"))
    for hour in range(10, 15):
        api.world.edit(at=f"{hour}:00")
    return api


def test_the_client_reads_every_change_once_across_pages(edited):
    changes = edited.client.log("a1", report="daily")
    assert [(each.label, each.revision) for each in changes] == [
        *(("", number) for number in range(1, 7)),
        ("a b/c", 1),
    ]
    assert [(each.by, each.action) for each in changes[:2]] == [
        ("api", "created"),
        ("operator", "edited"),
    ]
    assert (changes[1].before["at"], changes[1].after["at"]) == ("09:00", "10:00")


@pytest.mark.parametrize("deliveries_in_a_page", [1, 100])
def test_an_export_has_the_whole_history_and_nothing_twice(
    edited, monkeypatch, deliveries_in_a_page
):
    monkeypatch.setattr(limits, "EXPORT_PAGE", deliveries_in_a_page)
    rows = edited.world.until("01-06 15:00").rows
    export = edited.client.export("a1")
    assert export.history == edited.client.log("a1")
    assert (len(export.deliveries), len(export.subscriptions)) == (len(rows), 2)


def test_an_unknown_account_and_a_bad_token_are_refused(edited):
    with pytest.raises(NotFoundError, match="case-sensitive"):
        edited.client.log("A1")
    assert edited("GET", "/v1/account/log?account=a1&after=nonsense").status == 422
