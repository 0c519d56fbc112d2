"""`hourhand migrate`, and the migration with which `hourhand run` begins."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hourhand.cli.output import json_option, note, print_json, progress, say, warn
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import counted
from hourhand.model import FORMAT_VERSION
from hourhand.ports import Migrated

if TYPE_CHECKING:
    from hourhand.aws.wiring import Stack
    from hourhand.local.wiring import Machine


@click.command()
@json_option
@on_target(changes=True, explicit=True)
def migrate(target: Target, as_json: bool) -> None:
    """Bring the store to the newest format. Earlier releases cannot use it afterwards.

    Stop every process of an earlier release first. Those of this release can go on. On one machine
    a copy of the store is kept first. A stack's tick does this by itself after a deployment. If it
    is interrupted, run it again.
    """
    done = _migrate_stack(target.stack) if target.stack else migrate_machine(target.machine)
    if as_json:
        print_json([{"format": FORMAT_VERSION, **done._asdict()}])
    else:
        say(_summary(done))


def migrate_machine(machine: "Machine") -> Migrated:
    from hourhand.local.upgrade import upgrade

    with progress("Migrating") as advance:
        done = upgrade(machine, _copied, advance)
    _warn_of_unreadable(done)
    return done


def _migrate_stack(stack: "Stack") -> Migrated:
    from hourhand.aws.upgrade import migrate_now

    with progress("Migrating") as advance:
        done = migrate_now(stack, advance)
    _warn_of_unreadable(done)
    return done


def _warn_of_unreadable(done: Migrated) -> None:
    if done.unreadable:
        warn(
            f"{counted(done.unreadable, 'record')} could not be read. Each is kept as it was, and "
            "`hourhand status` lists them."
        )


def _copied(path: Path) -> None:
    note(
        f"Migrating the store to format {FORMAT_VERSION}. A copy of it as it was is in {path}. "
        "It holds addresses: delete it once you are sure that you will not roll back. "
        "`hourhand run` does so after the retention."
    )


def _summary(done: Migrated) -> str:
    if not done.records:
        return f"The store is in format {FORMAT_VERSION}, and no record needed rewriting."
    return f"Rewrote {counted(done.records, 'record')}. The store is in format {FORMAT_VERSION}."
