"""`hourhand log`."""

from collections.abc import Mapping
from typing import Any

import click
from msgspec.structs import asdict

from hourhand.cli.output import Column, json_option, print_rows
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import shown
from hourhand.cli.unreadable import warn_of_unreadable
from hourhand.service.subscriptions import log as logs

_IMPLIED = ("status", "deleted", "paused_by_team")
"""What the name of a change says already."""


def _details(row: Mapping[str, Any]) -> str:
    before, after, action = row["before"], row["after"], row["action"]
    if action == "deleted":
        return ""
    if before is None or action == "created":
        terms = {n: v for n, v in after.items() if v and (n, v) != ("status", "active")}
        return "; ".join(f"{name}: {shown(value)}" for name, value in terms.items())
    names = [name for name in row["fields"] if action == "edited" or name not in _IMPLIED]
    if action == "edited" and not names:
        return "" if after["to"] else "(removed by the delete)"
    return "; ".join(f"{n}: {_value(before.get(n))} -> {_value(after.get(n))}" for n in names)


def _value(value: object) -> str:
    return shown(value) or "(none)"


_COLUMNS = [
    Column("When (UTC)", "changed_at"),
    Column("Report", "report"),
    Column("Label", "label", optional=True),
    Column("Revision", "revision"),
    Column("By", lambda row: row["by"] or "not recorded"),
    Column("Change", lambda row: row["action"] or "not recorded"),
    Column("Terms", _details),
]


@click.command()
@click.argument("account")
@click.option("--report", metavar="NAME", help="Only this report.")
@json_option
@on_target()
def log(target: Target, account: str, report: str | None, as_json: bool) -> None:
    """List the changes of an account's subscriptions: when, by whom, before and after.

    Earlier terms are kept for the ledger's retention after they ended. `hourhand history` lists
    the account's deliveries.
    """
    changes = logs.log(target.engine, account, report)
    print_rows(map(asdict, changes), _COLUMNS, as_json)
    warn_of_unreadable(target.engine, ["subscriptions"], account)
