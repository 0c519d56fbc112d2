"""Changing a stored record behind Hourhand's back, on either store."""

import msgspec

from hourhand.aws import schema
from hourhand.aws.attributes import to_value
from hourhand.local.store import SqliteStore
from tests.support import damage_sqlite


def stored_text(store, table, key):
    """The record as it is stored, or None."""
    if isinstance(store, SqliteStore):
        return damage_sqlite.stored_text(store, table, key)
    item = store._clients["dynamodb"].get_item(**_place(store, table, key), ConsistentRead=True)
    return _json(msgspec.to_builtins(item["Item"], order="sorted")) if "Item" in item else None


def overwrite(store, table, key, text):
    if isinstance(store, SqliteStore):
        damage_sqlite.overwrite(store, table, key, text)
    else:
        name = getattr(store, table)._name
        store._clients["dynamodb"].put_item(TableName=name, Item=msgspec.json.decode(text))


def damage(store, table, key, /, **fields):
    """Give the record these fields or, with none, make it no record. Returns what it was."""
    if isinstance(store, SqliteStore):
        return damage_sqlite.damage(store, table, key, fields)
    good = stored_text(store, table, key)
    overwrite(store, table, key, _json(_damaged_item(msgspec.json.decode(good), fields)))
    return good


def _damaged_item(item, fields):
    if schema.RECORD in item:
        text = item[schema.RECORD]["S"]
        text = _json(msgspec.json.decode(text) | fields) if fields else text[:-9]
        return item | {schema.RECORD: {"S": text}}
    if "key" in fields:
        fields = {"account": fields["key"][0]}
    damaged = fields or {schema.STAMP: "damaged"}
    return item | {name: to_value(plain) for name, plain in damaged.items()}


def _place(store, table, key):
    parts = {schema.GROUP: {"S": key[0]}, schema.REST: {"S": _json(key[1:])}}
    return {"TableName": getattr(store, table)._name, "Key": parts}


def _json(value):
    return msgspec.json.encode(value).decode()
