"""`hourhand stats`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args

import click
from msgspec.structs import asdict

from hourhand.cli.output import Column, json_option, note, print_json, print_rows, progress, warn
from hourhand.cli.selection import selecting
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import lateness
from hourhand.cli.unreadable import warn_of_unreadable
from hourhand.service.deliveries.finding import Selection
from hourhand.service.stats import counting
from hourhand.service.stats.figures import By, StatsStep, add_up

Row = Mapping[str, Any]

_NAMES = {None: "Total", "": "(none)"}


def _count(name: str, *, optional: bool = False) -> Column:
    def text(row: Row) -> str | None:
        return None if optional and not row[name] else f"{row[name]:,}"

    return Column(name.capitalize(), text, optional)


def _late(name: str) -> Callable[[Row], str | None]:
    return lambda row: None if row[name] is None else lateness(row[name])


_COLUMNS = [
    *map(_count, ("sent", "failed", "bounced", "unsubscribed")),
    Column("Late p50", _late("late_p50")),
    *(Column(name, _late(f"late_{name}")) for name in ("p95", "p99", "max")),
    *(_count(n, optional=True) for n in ("complained", "unknown", "skipped", "cancelled", "open")),
]


@click.command()
@selecting
@click.option(
    "--by",
    type=click.Choice(get_args(By)),
    default="report",
    help="What each line is about. By default, a report.",
)
@json_option
@on_target()
def stats(target: Target, selection: Selection, by: By, as_json: bool) -> None:
    """Count what was sent, failed, bounced and unsubscribed, and how late mail was.

    It counts the deliveries that `history` lists with the same options. Without dates, it covers
    the past week. Without ACCOUNT, it reads the whole ledger.

    \b
    hourhand stats --from 2027-03-01 --until 2027-03-31 --by tenant
    """

    def steps() -> Iterator[StatsStep]:
        with progress("Reading records") as advance:
            for step in counting.steps(target.engine, selection, by):
                advance(step.read)
                yield step

    found = add_up(steps())
    if as_json:
        print_json(found.groups)
    else:
        lines = [*found.groups, found.total] if len(found.groups) > 1 else found.groups
        group = Column(by.capitalize(), lambda row: _NAMES.get(row["group"], row["group"]))
        print_rows(map(asdict, lines), [group, *_COLUMNS], False, "There is nothing to count.")
    note(f"Local dates from {found.first}" + (f" until {found.last}." if found.last else " on."))
    if found.passes_retention:
        warn(
            f"Dates before {found.kept_from} are at or past the end of the retention, so their "
            "figures may be too low."
        )
    warn_of_unreadable(target.engine, ["deliveries", "subscriptions"], selection.account)
