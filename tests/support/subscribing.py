"""Daily subscriptions that come due at a chosen second of the real clock."""

import dataclasses
from datetime import UTC, datetime, timedelta

from hourhand.clock import VirtualClock
from hourhand.service.subscriptions import save
from hourhand.service.subscriptions.drafts import parse_draft


def fields(account, due_at, report="reminder"):
    return {
        "account": account,
        "report": report,
        "to": address(account),
        "zone": "UTC",
        "every": "day",
        "at": f"{due_at:%H:%M:%S}",
    }


def address(account):
    return f"{account.encode().hex()}@example.com"


def subscribe(engine, accounts, due_at, *, saved_before=5, report="reminder", **more):
    """Save as if `saved_before` seconds before the first delivery, or now if that is earlier."""
    saved_at = min(due_at - timedelta(seconds=saved_before), datetime.now(UTC))
    engine = dataclasses.replace(engine, clock=VirtualClock(saved_at))
    drafts = [parse_draft(fields(each, due_at, report) | more, engine.reports) for each in accounts]
    assert [saved.result for saved in save(engine, drafts)] == ["created"] * len(accounts)
