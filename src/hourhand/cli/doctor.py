"""`hourhand doctor`."""

from collections import Counter
from itertools import chain

import click

from hourhand.cli.output import json_option, print_json, say
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import counted
from hourhand.errors import HourhandError


@click.command()
@click.option("--test-delivery", is_flag=True, help="Send one mail to SES's mailbox simulator.")
@click.option("--report", metavar="NAME", help="The report of the test delivery.")
@click.option("--params", metavar="JSON", help="The test delivery's params.")
@click.option("--test-alarm", is_flag=True, help="Set off an alarm, which notifies the topic.")
@click.option(
    "--wait",
    type=click.IntRange(1, 3600),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for each step of a test.",
)
@json_option
@on_target()
def doctor(
    target: Target,
    test_delivery: bool,
    report: str | None,
    params: str | None,
    test_alarm: bool,
    wait: int,
    as_json: bool,
) -> None:
    """Check that a stack can send, and can call for help. Exits with 1 on a failure.

    It changes nothing unless a test is asked for. The test delivery goes through the deployed queue
    and worker under a made-up account, which is erased afterwards.
    """
    if (report or params) and not test_delivery:
        raise click.UsageError("--report and --params go with --test-delivery.")
    if (stack := target.stack) is None:
        raise HourhandError(
            "`doctor` checks a deployed stack. Add --stack NAME or, for this machine, run "
            "`hourhand status`."
        )
    from hourhand.aws.ops.doctor import Doctor
    from hourhand.aws.ops.drills import prove_alarm, prove_delivery
    from hourhand.aws.ops.findings import checked

    target.announce()
    findings = chain(
        Doctor(stack).examine(),
        checked("test-delivery", prove_delivery(stack.engine, report, params, wait))
        if test_delivery
        else (),
        checked("test-alarm", prove_alarm(stack, wait)) if test_alarm else (),
    )
    levels: Counter[str] = Counter()
    for each in findings:
        levels[each.level] += 1
        if as_json:
            print_json([each])
            continue
        say(f"{each.level:<7}  {each.check:<13}  {each.text}")
        if each.remedy:
            say(f"{'':<24}{each.remedy}")
    if not as_json:
        say(f"\n{counted(levels['failure'], 'failure')}, {counted(levels['warning'], 'warning')}.")
    if levels["failure"]:
        raise SystemExit(1)
