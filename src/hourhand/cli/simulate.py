"""`hourhand simulate`."""

from typing import TextIO

import click

from hourhand.cli.listings import DELIVERY_COLUMNS
from hourhand.cli.output import json_option, print_rows, progress
from hourhand.errors import HourhandError
from hourhand.service import deliveries
from hourhand.service.views import delivery_view
from hourhand.simulator.scenario import MAX_BYTES, read_scenario, replay


@click.command()
@click.argument("file", type=click.File(encoding="utf-8-sig"))
@json_option
def simulate(file: TextIO, as_json: bool) -> None:
    """Replay the scenario in FILE on a virtual clock, through the real dispatch code.

    It prints what `history` would, plus how many copies the simulated provider received. It sends
    nothing and needs no project. Give - to read standard input. A scenario is one JSON object:

    \b
    {"from": "2027-03-13T00:00:00Z", "until": "2027-03-16T00:00:00Z",
     "subscriptions": [{"account": "a1", "report": "daily",
        "to": "a1@example.com", "zone": "America/New_York",
        "every": "day", "at": "08:00"}],
     "events": [{"at": "2027-03-14T11:00:00Z", "do": "outage",
        "until": "2027-03-15T12:00:00Z"}]}
    """
    try:
        scenario = read_scenario(file.read(MAX_BYTES + 1))
    except UnicodeDecodeError:
        raise HourhandError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    with progress("Simulating"):
        simulation = replay(scenario)
    rows = (
        delivery_view(row) | {"received": simulation.provider.received[row.key]}
        for row in deliveries.find(simulation.engine, deliveries.Selection())
    )
    print_rows(rows, DELIVERY_COLUMNS, as_json, "Nothing came due between `from` and `until`.")
