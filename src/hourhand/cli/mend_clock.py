"""`hourhand mend-clock`."""

import click
from msgspec.structs import asdict

from hourhand.cli.output import json_option, print_json, say
from hourhand.cli.selection import dry_run_option
from hourhand.cli.target import Target, on_target
from hourhand.service.health import clock_jump


@click.command("mend-clock")
@click.option("--keep-sent", is_flag=True, help="Do not send again a date that went out early.")
@click.option("--clock-is-right", is_flag=True, help="Mend though this clock could be behind.")
@dry_run_option
@json_option
@on_target(changes=True)
def mend_clock(
    target: Target, keep_sent: bool, clock_is_right: bool, dry_run: bool, as_json: bool
) -> None:
    """After the clock was ahead, make every date from now on go out on time.

    Set the clock right first. Sending can go on meanwhile, and running this twice is harmless.
    """
    mended = clock_jump.mend_clock(
        target.engine, keep_sent=keep_sent, clock_is_right=clock_is_right, dry_run=dry_run
    )
    if as_json:
        result = "unchanged" if mended is None else "would_mend" if dry_run else "mended"
        print_json([asdict(mended or clock_jump.Mended()) | {"result": result}])
    elif mended is None:
        say("There is nothing to mend: no tick has run at a later time than the clock now shows.")
    else:
        say("A dry run: nothing was changed." if dry_run else "Mended.")
        say(f"Subscriptions moved back to their next date: {mended.subscriptions:,}")
        say(f"Deliveries given another try: {mended.reopened:,}")
        say(f"Records of dates still to come, removed: {mended.removed:,}")
        say(f"Of those, sent early and due again on their date: {mended.sent_early:,}")
