"""Changing a stored record's JSON behind Hourhand's back, on either store."""

import msgspec

from hourhand.aws import schema
from hourhand.local.store import SqliteStore


def stored_text(store, table, key):
    """The record as it is stored, or None."""
    if isinstance(store, SqliteStore):
        rows = store.database.rows(f"SELECT body FROM {table} WHERE key = ?", [_json(key)])
        return rows[0][0] if rows else None
    item = store._clients["dynamodb"].get_item(**_place(store, table, key), ConsistentRead=True)
    return item["Item"][schema.RECORD]["S"] if "Item" in item else None


def overwrite(store, table, key, text):
    if isinstance(store, SqliteStore):
        store.database.change(f"UPDATE {table} SET body = ? WHERE key = ?", [text, _json(key)])
    else:
        store._clients["dynamodb"].update_item(
            **_place(store, table, key),
            AttributeUpdates={schema.RECORD: {"Action": "PUT", "Value": {"S": text}}},
        )


def damage(store, table, key, /, **fields):
    """Give the record these fields or, with none, cut its JSON short. Returns what it was."""
    good = stored_text(store, table, key)
    overwrite(store, table, key, _json(msgspec.json.decode(good) | fields) if fields else good[:-9])
    return good


def _place(store, table, key):
    parts = {schema.GROUP: {"S": key[0]}, schema.REST: {"S": _json(key[1:])}}
    return {"TableName": getattr(store, table)._name, "Key": parts}


def _json(value):
    return msgspec.json.encode(value).decode()
