"""`hourhand redrive`."""

import click

from hourhand.cli.output import Column, json_option, note, print_rows
from hourhand.cli.target import Target, on_target
from hourhand.errors import HourhandError

_COLUMNS = [
    Column("Kind", "kind"),
    Column("Report", "report", optional=True),
    Column("Messages", "messages"),
    Column("Result", "result"),
]


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what it would do.")
@click.option("--discard", is_flag=True, help="Delete those that have no queue to go back to.")
@json_option
@on_target(changes=True)
def redrive(target: Target, dry_run: bool, discard: bool, as_json: bool) -> None:
    """Send a stack's dead letters back: jobs to their report's queue, SES events to theirs.

    Nothing is sent twice, and it is safe to interrupt. Unreadable messages, and those of a removed
    report, are kept.
    """
    if target.stack is None:
        raise HourhandError("Only a deployed stack has dead letters. Add --stack NAME.")
    from hourhand.aws.ops import redrive as dead_letters

    counts = dead_letters.redrive(target.stack, dry_run=dry_run, discard=discard)
    stuck = "discarded" if discard else "kept"
    rows = [
        {
            "kind": route.kind,
            "report": route.report or None,
            "messages": count,
            "result": "redriven" if route.url else stuck,
            "dry_run": dry_run,
        }
        for route, count in sorted(counts.items())
    ]
    print_rows(rows, _COLUMNS, as_json, empty="There are no dead letters.")
    if rows and dry_run:
        note("This was a dry run: nothing was changed.")
    if any(row["result"] == "kept" for row in rows):
        note("Those that are kept hold the alarm on. --discard deletes them.")
