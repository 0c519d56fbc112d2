"""What `hourhand doctor` checks of the tables: their format, and the index that they gained."""

import json
from collections.abc import Iterator
from typing import Any

from hourhand.aws import schema
from hourhand.aws.ops.findings import Finding, ok, warning
from hourhand.model import FORMAT_VERSION
from hourhand.ports import Store
from hourhand.service.health.status import migrating_table

_SLOW = "Until then, an unsubscribe and `hourhand find` read the whole subscriptions table."


def judge_format(store: Store) -> Iterator[Finding]:
    if store.format < FORMAT_VERSION:
        yield warning(
            f"The tables are in format {store.format}, so the deployment can still be rolled back.",
            "The tick starts the migration a few minutes after a deployment of this version has "
            f"completed. `hourhand migrate` starts it now. {_SLOW}",
        )
    elif table := migrating_table(store):
        yield warning(
            f"A migration to format {store.format} is in progress, at the {table} table.",
            "Each tick carries it on, and mail goes out meanwhile. `hourhand migrate` hastens it.",
        )
    else:
        yield ok(f"The tables are in format {store.format}.")


def judge_address_index(dynamodb: Any, table: str) -> Iterator[Finding]:
    index = schema.BY_ADDRESS
    indexes = dynamodb.describe_table(TableName=table)["Table"].get("GlobalSecondaryIndexes", ())
    status = {each["IndexName"]: each.get("IndexStatus", "ACTIVE") for each in indexes}.get(
        index.name
    )
    if status == "CREATING":
        yield warning(f"DynamoDB is still building the `{index.name}` index.", f"Wait. {_SLOW}")
    elif status in (None, "DELETING"):
        keys = json.dumps(schema.attribute_definitions(index.keys))
        create = json.dumps([{"Create": schema.index_definition(index)}])
        yield warning(
            f"The subscriptions table has no `{index.name}` index.",
            "Deploy this version or, if the stack adopted the table, run "
            f"`aws dynamodb update-table --table-name {table} --attribute-definitions '{keys}' "
            f"--global-secondary-index-updates '{create}'`. {_SLOW}",
        )
    else:
        yield ok(f"The subscriptions table has its `{index.name}` index.")
