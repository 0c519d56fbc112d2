"""`hourhand rename-report` and `hourhand retire-report`."""

import sys

import click
from msgspec.structs import asdict

from hourhand.cli.output import json_option, note, print_json, say, warn
from hourhand.cli.selection import dry_run_option
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import counted
from hourhand.service.renaming import commands


@click.command("rename-report")
@click.argument("old")
@click.argument("new")
@dry_run_option
@json_option
@on_target(changes=True)
def rename_report(target: Target, old: str, new: str, dry_run: bool, as_json: bool) -> None:
    """Carry a report's subscriptions, deliveries, history and opt-outs to its new name.

    Rename the folder first and, on a stack, deploy. Links in old mail go on working, and a list
    that was already imported under NEW is merged. If this is interrupted, run it again.
    """
    renamed = commands.rename_report(target.engine, old, new, dry_run=dry_run)
    if as_json:
        print_json([asdict(renamed) | {"result": "would_rename" if dry_run else "renamed"}])
    else:
        say("A dry run: nothing was changed." if dry_run else f"Renamed {old} to {new}.")
        say(f"Subscriptions, deleted ones included: {renamed.subscriptions:,}")
        say(f"Of those, merged with one under the new name: {renamed.merged:,}")
        say(f"Deliveries: {renamed.deliveries:,}")
        say(f"Addresses' opt-outs: {renamed.opt_outs:,}")
        say(f"Earlier revisions: {renamed.history:,}")
    if not (dry_run or target.stack):
        note("Restart `hourhand run` and `serve` if they began before the folder was renamed.")
    if renamed.unreadable:
        warn(
            f"{counted(renamed.unreadable, 'record')} cannot be read, and could not be moved. "
            "`hourhand status` names them. Once they are mended, run this again."
        )
        raise SystemExit(1)


@click.command("retire-report")
@click.argument("name")
@dry_run_option
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
@json_option
@on_target(changes=True)
def retire_report(target: Target, name: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Say that a report whose folder is gone has ended, and delete its subscriptions.

    Its deliveries and opt-outs stay, and no longer stop a save under another report.
    """
    if sys.stdin.isatty() and not (yes or dry_run):
        count = commands.retire_report(target.engine, name, dry_run=True)
        click.confirm(f"Delete {counted(count, 'subscription')}?", abort=True, err=True)
    count = commands.retire_report(target.engine, name, dry_run=dry_run)
    if as_json:
        print_json([{"deleted": count, "result": "would_retire" if dry_run else "retired"}])
    elif dry_run:
        say(f"A dry run: {counted(count, 'subscription')} would be deleted.")
    else:
        say(f"Retired {name}, and deleted {counted(count, 'subscription')}.")
