"""Options that choose deliveries, and the printing of what a bulk command did to them."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

import click

from hourhand.calendar import parse_date
from hourhand.cli.fields import tenant_option
from hourhand.cli.listings import DELIVERY_COLUMNS
from hourhand.cli.output import note, print_rows, progress, warn
from hourhand.cli.text import counted
from hourhand.model import DeliveryKey
from hourhand.service.deliveries.actions import Step
from hourhand.service.deliveries.finding import Selection
from hourhand.service.subscriptions.drafts import parse_account
from hourhand.service.views import delivery_view

dry_run_option = click.option("--dry-run", is_flag=True, help="Show what it would do.")


def key_option(command: Callable[..., None]) -> Callable[..., None]:
    about_key = "A delivery's `key` in `history --json`. Repeat it for several."
    about_stamp = "Only if this is still its `stamp`. Give one for each --key, in the same order."
    command = click.option("--stamp", "stamps", multiple=True, help=about_stamp)(command)
    return click.option("--key", "keys", multiple=True, metavar="KEY", help=about_key)(command)


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Reads ACCOUNT, these options and any `key_option` into `selection`."""

    @click.argument("account", required=False)
    @click.option("--report", metavar="NAME", help="Only this report's.")
    @click.option("--label", help="Only the subscriptions with this label.")
    @tenant_option
    @click.option("--date", "day", metavar="DATE", help="One local date.")
    @click.option("--from", "first", metavar="DATE", help="The first local date.")
    @click.option("--until", "last", metavar="DATE", help="The last local date.")
    @wraps(command)
    def with_selection(
        account: str | None,
        report: str | None,
        label: str | None,
        tenant: str | None,
        day: str | None,
        first: str | None,
        last: str | None,
        keys: tuple[str, ...] = (),
        stamps: tuple[str, ...] = (),
        **arguments: Any,
    ) -> None:
        if day is not None and (first, last) != (None, None):
            raise click.UsageError("Give either --date, or --from and --until.")
        if stamps and len(stamps) != len(keys):
            raise click.UsageError("Give one --stamp for each --key, in the same order.")
        named = tuple(map(DeliveryKey.parse, keys))
        one = None if day is None else parse_date(day, "date")
        selection = Selection(
            account=None if account is None else parse_account(account),
            report=report,
            label=label,
            tenant=tenant,
            first=one if first is None else parse_date(first, "from"),
            last=one if last is None else parse_date(last, "until"),
            keys=named or None,
            stamps=dict(zip(named, stamps, strict=False)),
        )
        command(selection=selection, **arguments)

    return with_selection


def print_steps(steps: Iterable[Step], done: str, dry_run: bool, as_json: bool) -> None:
    """Each changed row, then a count. Exits with 1 if any was refused."""
    refused = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal refused
        with progress(done.capitalize()) as advance:
            for step in steps:
                yield from map(delivery_view, step.done)
                for refusal in step.refused:
                    warn(f"Not {done}: {refusal.key.text}. {refusal.why}")
                refused += len(step.refused)
                advance(len(step.done))

    number = counted(print_rows(rows(), DELIVERY_COLUMNS, as_json), "delivery", "deliveries")
    text = f"Dry run: {number} would be {done}" if dry_run else f"{number} {done}"
    note(f"{text}, {refused:,} refused." if refused else f"{text}.")
    if refused:
        raise SystemExit(1)
