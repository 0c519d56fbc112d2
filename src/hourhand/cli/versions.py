"""Options that make a command refuse if its record has changed since the caller read it."""

import click

revision_option = click.option(
    "--revision", type=int, metavar="N", help="Only if this is still the stored revision."
)
stamp_option = click.option("--stamp", help="Only if this is still its `stamp` in --json.")
