"""An export carries the last end, so that periods meet across a move to another store."""

import io

import pytest

from hourhand.transfer.exporter import export_rows, write_json_lines
from tests.support.periods import Reporting


@pytest.mark.parametrize(
    ("period", "moved_at", "missed", "covered"),
    [
        ("schedule", "02-11 00:00", None, "01-20 00:00 to 03-05 00:00"),
        ("schedule", "03-05 08:55", None, "01-20 00:00 to 03-05 00:00"),
        ("since_last_sent", "02-11 00:00", None, "01-20 09:00 to 03-05 09:00"),
        ("schedule", "02-11 00:00", "send", "01-20 00:00 to 03-05 00:00"),
        ("schedule", "02-11 00:00", "skip", "03-05 00:00 to 04-05 00:00"),
    ],
)
def test_the_other_store_goes_on_from_the_last_end(load, period, moved_at, missed, covered):
    world = Reporting(period=period)
    world.save(every="month", on="20")
    world.until("02-10 00:00").edit(on="5")
    write_json_lines(export_rows(world.until(moved_at).engine), out := io.StringIO())
    other = Reporting("03-06 00:00" if missed else moved_at, period=period)

    load(out.getvalue(), into=other, missed=missed)

    assert other.until("04-06 00:00").covered[0] == covered
