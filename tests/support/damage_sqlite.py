"""The SQLite half of `damage`. A row's text is its body in format 1, and its columns in 2."""

import ast

import msgspec

from hourhand.local.columns import json_text
from hourhand.local.schema import KEPT


def stored_text(store, table, key):
    if store.format == 1:
        rows = store.database.rows(f"SELECT body FROM {table} WHERE key = ?", [json_text(key)])
        return rows[0][0] if rows else None
    rows = store.database.rows(f"SELECT * FROM {table} WHERE key = ?", [json_text(key)])
    return repr(dict(zip(_columns(store, table), rows[0], strict=True))) if rows else None


def overwrite(store, table, key, text):
    """With what `stored_text` gave, or with bytes in place of a column's JSON."""
    if store.format == 1:
        _set(store, table, key, {"body": text})
    elif isinstance(text, bytes):
        _set(store, table, key, {getattr(store, table).shape.rest: text})
    else:
        row = ast.literal_eval(text)
        parts = [each.name for each in getattr(store, table).shape.key_columns]
        _set(store, table, key, {name: row[name] for name in row if name not in parts})


def damage(store, table, key, fields):
    good = stored_text(store, table, key)
    if store.format == 1:
        bad = json_text(msgspec.json.decode(good) | fields) if fields else good[:-9]
        overwrite(store, table, key, bad)
    elif not fields:
        overwrite(store, table, key, b'{"cut": "sho')
    elif "key" in fields:  # Only a document that a migration has kept holds a second key.
        _set(store, table, key, {KEPT: json_text(fields)})
    elif fields.keys() <= set(_columns(store, table)):
        plain = {n: json_text(v) if isinstance(v, dict | list) else v for n, v in fields.items()}
        _set(store, table, key, plain)
    else:
        rest = getattr(store, table).shape.rest
        others = msgspec.json.decode(ast.literal_eval(good)[rest] or "{}")
        _set(store, table, key, {rest: json_text(others | fields)})
    return good


def _columns(store, table):
    return [row[1] for row in store.database.rows(f"PRAGMA table_info({table})")]


def _set(store, table, key, values):
    assignments = ", ".join(f'"{name}" = ?' for name in values)
    sql = f"UPDATE {table} SET {assignments} WHERE key = ?"
    assert store.database.change(sql, [*values.values(), json_text(key)]) == 1
