"""`hourhand halt` and `hourhand unhalt`."""

import click
from msgspec.structs import asdict

from hourhand.cli.output import json_option, print_json, say, warn
from hourhand.cli.target import Target, on_target
from hourhand.cli.versions import stamp_option
from hourhand.model import Reason
from hourhand.service.health import switch

_report_option = click.option("--report", metavar="NAME", help="Only this report.")


@click.command()
@_report_option
@click.option("--why", default="", metavar="TEXT", help="Shown by `status` and `explain`.")
@json_option
@on_target(changes=True, explicit=True)
def halt(target: Target, report: str | None, why: str, as_json: bool) -> None:
    """Stop sending within seconds. What comes due waits, and goes out after `unhalt`.

    The catch-up policy then applies: a delivery that has waited too long is recorded as skipped.
    """
    hold = switch.halt(target.engine, report, why)
    if as_json:
        print_json([asdict(hold) | {"result": "halted"}])
    else:
        say(f"Halted: {report or 'all sending'}. Sends already in flight will finish.")


@click.command()
@_report_option
@stamp_option
@json_option
@on_target(changes=True)
def unhalt(target: Target, report: str | None, stamp: str | None, as_json: bool) -> None:
    """Lift the halt on all sending, or on one report. Lifting one leaves the other in place."""
    lifted, what = switch.unhalt(target.engine, report, stamp=stamp), report or "all sending"
    if as_json:
        print_json([{"report": report, "result": "lifted" if lifted else "unchanged"}])
    else:
        say(f"Lifted the halt on {what}." if lifted else f"There was no halt on {what}.")
    for hold in switch.holds(target.engine):
        if hold.reason is Reason.HALTED:
            warn(f"Still halted: {hold.report or 'all sending'}.")
