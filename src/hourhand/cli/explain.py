"""`hourhand explain`."""

import click

from hourhand.cli.output import json_option, print_json, say
from hourhand.cli.target import Target, on_target
from hourhand.cli.text import plain
from hourhand.service.deliveries import explain as explanations
from hourhand.service.deliveries.explain import Explanation, explanation_view


@click.command()
@click.argument("account")
@click.argument("date", default="today")
@click.option("--report", metavar="NAME", help="Only this report.")
@json_option
@on_target()
def explain(target: Target, account: str, date: str, report: str | None, as_json: bool) -> None:
    """Say what became of an account's reports on a date, whether or not anything was sent.

    DATE is in the recipient's zone: 2027-03-09, today (the default), yesterday, or a weekday such
    as tuesday for the latest one.
    """
    found = explanations.explain(target.engine, account, date, report)
    if as_json:
        print_json(map(explanation_view, found))
    else:
        say("\n\n".join(map(_paragraph, found)))


def _paragraph(each: Explanation) -> str:
    if each.zone is None:
        return plain(f"{each.summary} {each.remedy}")
    label = f" ({each.label})" if each.label else ""
    width = max((len(moment.local) for moment in each.timeline), default=0)
    lines = [
        f"{each.report}{label}, {each.local_date:%A} {each.local_date}, {each.zone}",
        *(f"  {text}" for text in (each.summary, *each.notes, each.remedy) if text),
        *(f"    {moment.local:<{width}}  {moment.text}" for moment in each.timeline),
    ]
    return "\n".join(map(plain, lines))
