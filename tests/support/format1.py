"""Fresh copies of stores that commit a1e4970 wrote in format 1, and what its users saw in them.

The SQLite file and the DynamoDB items hold the same story, which tests/formats/format1/write.py
tells. Each account is named for its part in it: `paused-by-team`, `erased-opted-out`, `claimed`.
Open them with a virtual clock at `now()`, when two workers have just died and their leases still
run. Nothing here goes through Hourhand's stores, so a copy is exactly what was written.
"""

import json
import os
import shutil
import uuid
from datetime import datetime
from pathlib import Path

from tests.support.stores import create_tables

FOLDER = Path(__file__).parents[1] / "formats/format1"
TABLES = ("subscriptions", "deliveries", "notes")
BATCH = 25


def _read(name):
    return json.loads((FOLDER / name).read_text("utf-8"))


def manifest():
    """What a user saw at `now()`, as `--json` gave it. It holds for both stores.

    subscriptions, deliveries, suppressions, export: the rows of those listings
    deleted: the deleted subscriptions, which only an account's export shows
    holds: a halt on `weekly`, and the provider's hold on `alerts`
    events: those that wait to be published
    mails: each copy that the provider took, with its delivery's `key`, its subscription, `to`,
        its `link` if it had one, and the subscription's `address_now`, if it still has one
    """
    return _read("manifest.json")


def now():
    return datetime.fromisoformat(manifest()["now"])


def token(account, label=""):
    """The token of the link in an account's first mail."""
    mails = (mail for mail in manifest()["mails"] if mail["link"])
    first = next(mail for mail in mails if (mail["account"], mail["label"]) == (account, label))
    return first["link"].rpartition("/")[2]


def secrets():
    """As JSON, for `Secrets.parse` or Secrets Manager."""
    return (FOLDER / "secrets.json").read_text()


def kept_copies():
    """Each has its delivery's `key`, `expires_at` and `body`."""
    return _read("artifacts.json")["copies"]


def project(folder):
    """Fill a folder with the project, its secrets and its kept copies, but no store."""
    shutil.copytree(FOLDER / "project", folder, dirs_exist_ok=True)
    state = folder / ".hourhand"
    state.mkdir(mode=0o700)
    (state / "secrets.json").write_text(secrets())
    for copy in kept_copies():
        path = state / "artifacts" / copy["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(copy["body"].encode())
        expiry = datetime.fromisoformat(copy["expires_at"]).timestamp()
        os.utime(path, (expiry, expiry))
    return folder


def sqlite_project(folder):
    """Fill a folder with the project and its SQLite file, which holds the queue's jobs too."""
    shutil.copyfile(FOLDER / "hourhand.db", project(folder) / ".hourhand/hourhand.db")
    return folder


def items():
    """Each table's items, as a scan gave them."""
    stored = _read("dynamodb.json")
    return {table: stored[table] for table in TABLES}


def shards():
    return _read("dynamodb.json")["shards"]


def jobs():
    """The bodies of the queue's messages that go with `items()`."""
    return [json.dumps(job) for job in _read("dynamodb.json")["jobs"]]


def dynamo_tables(clients, *, as_released=False):
    """New tables that hold the items, by name: `DynamoStore(clients, **names, shards=shards())`.

    They have today's indexes, as after a deployment, or with `as_released` those of format 1.
    """
    client = clients["dynamodb"]
    names = _released_tables(client) if as_released else create_tables(clients)
    load(client, names)
    return names


def load(client, names):
    """Put the items into tables that exist."""
    for table, found in items().items():
        for start in range(0, len(found), BATCH):
            puts = [{"PutRequest": {"Item": item}} for item in found[start : start + BATCH]]
            left = {names[table]: puts}
            while left:
                left = client.batch_write_item(RequestItems=left).get("UnprocessedItems")


def _released_tables(client):
    names = {table: f"{table}-{uuid.uuid4().hex}" for table in TABLES}
    for definition in _read("dynamodb.json")["definitions"]:
        name = names[definition["TableName"]]
        client.create_table(**definition | {"TableName": name}, BillingMode="PAY_PER_REQUEST")
        client.get_waiter("table_exists").wait(
            TableName=name, WaiterConfig={"Delay": 0.02, "MaxAttempts": 500}
        )
    return names
