"""The copies of format 1 that other tests start from are whole."""

import pytest

from tests.support import format1
from tests.support.cli import Cli
from tests.support.stores import clients_of


def test_the_sqlite_project_lists_the_deliveries_of_the_manifest(tmp_path):
    listed = {row["key"]: row for row in Cli(format1.sqlite_project(tmp_path)).json("history")}
    seen = format1.manifest()["deliveries"]
    assert len(listed) == len(seen)
    for row in seen:
        assert row.items() <= listed[row["key"]].items()


@pytest.mark.parametrize("as_released", [False, True])
def test_the_tables_hold_every_item(as_released):
    clients = clients_of("dynalite")
    names = format1.dynamo_tables(clients, as_released=as_released)
    for table, items in format1.items().items():
        scanned = clients["dynamodb"].scan(TableName=names[table], ConsistentRead=True)["Items"]
        assert sorted(scanned, key=lambda item: (item["pk"]["S"], item["sk"]["S"])) == items
