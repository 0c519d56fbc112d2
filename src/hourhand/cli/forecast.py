"""`hourhand forecast`."""

from typing import Any

import click
from msgspec.structs import asdict

from hourhand.cli.output import Column, json_option, print_json, print_rows, say, warn
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import counted
from hourhand.model import CAUTIOUS_QUOTA
from hourhand.service.subscriptions import forecast as forecasts
from hourhand.service.subscriptions.forecast import Peak
from hourhand.service.wording import duration

PEAKS_SHOWN = 10
_MINUTES = [
    Column("Minute (UTC)", "start_at"),
    Column("Deliveries", "deliveries"),
    Column("Reports", "reports"),
]
_PEAKS = [
    Column("Peak (UTC)", "start_at"),
    Column("Mails", "mails"),
    Column("Drains in", "drain", optional=True),
    Column("Longest wait", "wait", optional=True),
    Column("Past their target", "late_reports", optional=True),
]


@click.command()
@click.option("--rate", type=float, metavar="N", help="Mails a second, in place of the real rate.")
@click.option("--minutes", is_flag=True, help="List every minute that has deliveries.")
@json_option
@on_target()
def forecast(target: Target, rate: float | None, minutes: bool, as_json: bool) -> None:
    """Show the next 24 hours' load, and how long each peak takes to drain.

    The rate is the project's `send_rate`, or else its share of the provider's quota.
    """
    quota = target.quota()
    if quota is CAUTIOUS_QUOTA:
        warn("SES did not give its quota, so the sandbox's rate stands in. See `hourhand doctor`.")
    found = forecasts.forecast(target.engine, quota, rate)
    if as_json:
        print_json([found])
        return
    deliveries = counted(found.deliveries, "delivery", "deliveries")
    say(f"Next 24 hours: {deliveries}, {found.mails:,} of them by mail.")
    pace = f"{found.rate:g} mails a second" if found.rate else "none known; try --rate"
    say(f"Rate: {pace}. Daily cap: {f'{found.daily_cap:,}' if found.daily_cap else 'none'}.")
    if minutes and found.minutes:
        say()
        print_rows(map(asdict, found.minutes), _MINUTES, as_json=False)
    if found.peaks:
        say()
        print_rows(map(_peak_row, found.peaks[:PEAKS_SHOWN]), _PEAKS, as_json=False)
    if (smaller := len(found.peaks) - PEAKS_SHOWN) > 0:
        say(f"And {counted(smaller, 'smaller one')}: see --minutes or --json.")
    if found.over_cap:
        warn(f"{counted(found.over_cap, 'mail')} beyond the daily cap would wait. Raise the quota.")


def _peak_row(peak: Peak) -> dict[str, Any]:
    drain, wait = peak.drain_seconds, peak.longest_wait_seconds
    return asdict(peak) | {"drain": drain and duration(drain), "wait": wait and duration(wait)}
