"""Routes that read across accounts, a bounded step at a time."""

from hourhand.dispatch.engine import Engine
from hourhand.service.deliveries.finding import Selection
from hourhand.service.stats import counting
from hourhand.service.stats.figures import StatsStep
from hourhand.service.subscriptions.drafts import parse_account
from hourhand.service.subscriptions.search import match_views, search
from hourhand.web.api import inputs
from hourhand.web.api.operation import Operations
from hourhand.web.api.results import Found, Match

operations = Operations()


@operations.add("POST", "/v1/subscriptions/find")
def find_subscriptions(engine: Engine, body: inputs.Search) -> Found:
    """Find subscriptions by address, name, account, label or tenant. It changes nothing.

    It is a POST so that the text, often an address, stays out of proxies' logs.
    """
    tenant = body.tenant and body.tenant.strip()
    found = search(engine, body.text, body.after, tenant=tenant, limit=body.limit)
    return Found(
        items=[Match(**view) for view in match_views(engine, found)],
        suppression=found.suppression,
        searched=found.searched,
        stopped=found.stopped,
        next=found.next,
    )


@operations.add("GET", "/v1/stats")
def get_stats(engine: Engine, query: inputs.StatsQuery) -> StatsStep:
    """Count deliveries and unsubscribes over local dates, in steps that add up."""
    selection = Selection(
        account=None if query.account is None else parse_account(query.account),
        report=query.report,
        tenant=query.tenant and query.tenant.strip(),
        first=query.first or None,
        last=query.last or None,
    )
    return counting.step(engine, selection, query.by, query.after)
