"""Mail keeps flowing: whole scenarios, most of them under the stack's own limits."""

import json
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from hourhand.simulator.scenario import read_scenario, replay
from tests.support.world import ledger

CASES = json.loads((Path(__file__).parents[1] / "cases/flow.json").read_text())


def accepted(simulation, accounts="*"):
    rows = [row for row in ledger(simulation.engine) if row.state == "sent"]
    return sorted(row.accepted_at for row in rows if fnmatchcase(row.key.account, accounts))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_flow(case):
    simulation = replay(read_scenario(json.dumps(case["scenario"])))

    for each in case["expect"]:
        by = datetime.fromisoformat(each["by"])
        assert sum(at <= by for at in accepted(simulation, each["accounts"])) == each["sent"]
    assert set(simulation.provider.received.values()) == {1}
