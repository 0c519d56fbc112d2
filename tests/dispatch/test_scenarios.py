import json
from datetime import datetime
from pathlib import Path

import pytest

from hourhand import HourhandError
from hourhand.simulator.scenario import read_scenario, replay
from tests.support.stores import new_store
from tests.support.world import ledger

CASES = json.loads((Path(__file__).parents[1] / "cases/scenarios.json").read_text())


@pytest.mark.parametrize("store", ["sqlite", "dynalite"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_scenario(case, store, tmp_path):
    scenario = read_scenario(json.dumps(case["scenario"]))
    simulation = replay(scenario, new_store(store, tmp_path))

    rows = {
        (row.key.account, row.key.local_date.isoformat(), row.key.slot): row
        for row in ledger(simulation.engine)
        if row.state not in ("pending", "cancelled")
    }
    expected = {(e["account"], e["local_date"], e["slot"]): e for e in case["expect"]}
    assert {key: row.state for key, row in rows.items()} == {
        key: each["state"] for key, each in expected.items()
    }
    for key, each in expected.items():
        assert rows[key].reason == each.get("reason", rows[key].reason)
        if "accepted_between" in each:
            earliest, latest = map(datetime.fromisoformat, each["accepted_between"])
            assert earliest <= rows[key].accepted_at <= latest
    assert simulation.provider.received == {
        row.key: 1 for row in rows.values() if row.state in ("sent", "unknown")
    }


def test_settings_for_a_report_that_nobody_has_are_refused():
    scenario = CASES[0]["scenario"] | {"reports": {"Daily": {"catch_up": 1}}}

    with pytest.raises(HourhandError, match="'Daily'"):
        replay(read_scenario(json.dumps(scenario)))
