"""`hourhand halt` and `hourhand unhalt`."""

import click
from msgspec.structs import asdict

from hourhand.cli.output import json_option, print_json, say, warn
from hourhand.cli.target import Target, on_target
from hourhand.cli.versions import stamp_option
from hourhand.model import Reason
from hourhand.service.health import switch

_report_option = click.option("--report", metavar="NAME", help="Only this report.")
_tenant_option = click.option("--tenant", metavar="ID", help="Only this tenant's mail.")


@click.command()
@_report_option
@_tenant_option
@click.option("--why", default="", metavar="TEXT", help="Shown by `status` and `explain`.")
@json_option
@on_target(changes=True, explicit=True)
def halt(target: Target, report: str | None, tenant: str | None, why: str, as_json: bool) -> None:
    """Stop sending within seconds. What comes due waits, and goes out after `unhalt`.

    The catch-up policy then applies: a delivery that has waited too long is recorded as skipped.
    """
    hold, warning = switch.halt_part(target.engine, report, tenant, why)
    if as_json:
        print_json([asdict(hold) | {"result": "halted"}])
    else:
        what = switch.scope_text(report, hold.tenant)
        say(f"Halted: {what}. Sends already in flight will finish.")
    if warning:
        warn(warning)


@click.command()
@_report_option
@_tenant_option
@stamp_option
@json_option
@on_target(changes=True)
def unhalt(
    target: Target, report: str | None, tenant: str | None, stamp: str | None, as_json: bool
) -> None:
    """Lift the halt that was made with the same --report and --tenant. Others stay in place."""
    lifted = switch.unhalt(target.engine, report, tenant=tenant, stamp=stamp)
    what, result = switch.scope_text(report, tenant), "lifted" if lifted else "unchanged"
    if as_json:
        print_json([{"report": report, "tenant": tenant, "result": result}])
    else:
        say(f"Lifted the halt on {what}." if lifted else f"There was no halt on {what}.")
    for hold in switch.holds(target.engine):
        if hold.reason is Reason.HALTED:
            warn(f"Still halted: {switch.scope_text(hold.report, hold.tenant)}.")
