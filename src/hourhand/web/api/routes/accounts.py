"""Routes about a whole account, or an address."""

from typing import NamedTuple

from hourhand.addresses import parse_address
from hourhand.dispatch.engine import Engine
from hourhand.errors import NotFoundError
from hourhand.model import Actor
from hourhand.service import subscriptions
from hourhand.service.deliveries.explain import explain, explanation_view
from hourhand.service.privacy import accounts, suppressions
from hourhand.service.privacy.accounts import Erased
from hourhand.service.privacy.suppressions import Suppression
from hourhand.service.subscriptions.drafts import parse_account
from hourhand.service.subscriptions.log import Position, following, log
from hourhand.service.tokens import read_token, write_token
from hourhand.service.views import subscription_view
from hourhand.web.api import inputs, limits
from hourhand.web.api.operation import Operations
from hourhand.web.api.problems import blaming
from hourhand.web.api.results import (
    ChangePage,
    Delivery,
    Explanation,
    Explanations,
    Export,
    ExportedSubscription,
    Subscription,
    SubscriptionPage,
    SuppressionPage,
)

operations = Operations()


class _LogToken(NamedTuple):
    position: Position


class _ExportToken(NamedTuple):
    delivery: str
    change: Position | None


@operations.add("PUT", "/v1/account/zone")
def set_account_zone(
    engine: Engine, query: inputs.ByAccount, body: inputs.NewZone
) -> SubscriptionPage:
    """Move all of an account's subscriptions to a zone."""
    moved = subscriptions.set_zone(engine, parse_account(query.account), body.zone, by=Actor.API)
    return SubscriptionPage([Subscription(**subscription_view(engine, each)) for each in moved])


@operations.add("GET", "/v1/account/explain")
def explain_account(engine: Engine, query: inputs.ExplainQuery) -> Explanations:
    """Say why an account did or did not get its reports on a date."""
    found = explain(engine, query.account, query.date, query.report)
    return Explanations([Explanation(**explanation_view(each)) for each in found])


@operations.add("GET", "/v1/account/log")
def account_log(engine: Engine, query: inputs.LogQuery) -> ChangePage:
    """List the changes of an account's subscriptions, oldest first."""
    after = read_token(query.after, _LogToken).position if query.after else None
    rest = following(log(engine, query.account, query.report), after)
    items = rest[: limits.LOG_PAGE]
    more = len(rest) > len(items)
    return ChangePage(items, write_token(_LogToken(items[-1].position)) if more else None)


@operations.add("GET", "/v1/account/export")
def export_account(engine: Engine, query: inputs.ExportQuery) -> Export:
    """Read all that is kept about an account. Later pages hold more deliveries and history."""
    after, position = read_token(query.after, _ExportToken) if query.after else ("", None)
    whole = accounts.export(engine, query.account)
    rest = sorted((row for row in whole.deliveries if row["key"] > after), key=lambda r: r["key"])
    rows = [Delivery(**row) for row in rest[: limits.EXPORT_PAGE]]
    changes = following(whole.history, position)
    history = changes[: limits.LOG_PAGE]
    reached = _ExportToken(
        rows[-1].key if rows else after, history[-1].position if history else position
    )
    more = len(rest) > len(rows) or len(changes) > len(history)
    kept = {each.key for each in whole.artifacts}
    return Export(
        account=whole.account,
        exported_at=whole.exported_at,
        subscriptions=[]
        if query.after
        else [ExportedSubscription(**e) for e in whole.subscriptions],
        suppressions=[] if query.after else whole.suppressions,
        opt_outs=[] if after else whole.opt_outs,
        deliveries=rows,
        artifacts=[row.key for row in rows if row.key in kept],
        history=history,
        next=write_token(reached) if more else None,
    )


@operations.add("POST", "/v1/account/erase")
def erase_account(engine: Engine, query: inputs.ByAccount, body: inputs.FormerAddresses) -> Erased:
    """Remove every trace of an account but keyed hashes. If it is cut short, call it again."""
    former = [_address(each, "addresses") for each in body.addresses]
    return accounts.erase(engine, query.account, former)


@operations.add("PUT", "/v1/suppression")
def suppress_address(engine: Engine, query: inputs.ByAddress) -> Suppression:
    """Stop all mail to an address."""
    return suppressions.suppress(engine, _address(query.address))


@operations.add("GET", "/v1/suppression")
def get_suppression(engine: Engine, query: inputs.ByAddress) -> Suppression:
    """Read why an address is suppressed."""
    if (found := suppressions.find(engine, _address(query.address))) is None:
        raise NotFoundError(f"{query.address!r} is not suppressed.", field="address")
    return found


@operations.add("DELETE", "/v1/suppression")
def unsuppress_address(engine: Engine, query: inputs.UnsuppressQuery) -> None:
    """Let an address get mail again."""
    suppressions.unsuppress(engine, _address(query.address), stamp=query.stamp)


@operations.add("GET", "/v1/suppressions")
def list_suppressions(engine: Engine, query: inputs.Paged) -> SuppressionPage:
    """List suppressed addresses."""
    return SuppressionPage(*suppressions.page(engine, query.after, query.limit))


def _address(text: str, field: str = "address") -> str:
    with blaming(field):
        return parse_address(text)
