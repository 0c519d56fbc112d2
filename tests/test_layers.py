"""The rules of the layout that a lint of imports cannot see."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src" / "hourhand"
STATE_FIELDS = {"state", "reason", "wake_at", "next_attempt_at", "attempts", "settled_at", "token"}


def nodes(paths, kind):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, kind):
                yield f"{path.relative_to(SOURCE)}:{node.lineno}", node


def test_nothing_above_the_service_reaches_a_store_through_the_engine():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [contract] = [each for each in contracts["contracts"] if "touches a store" in each["name"]]
    folders = [SOURCE / name.removeprefix("hourhand.") for name in contract["source_modules"]]
    found = list(nodes([path for each in folders for path in each.rglob("*.py")], ast.Attribute))

    assert any(node.attr == "engine" for _, node in found)
    assert [where for where, node in found if node.attr in ("store", "hashed")] == []


def test_a_delivery_changes_state_in_one_file():
    changes = {
        where.partition(":")[0]
        for where, node in nodes(SOURCE.rglob("*.py"), ast.Call)
        if getattr(node.func, "id", "") in ("changed", "replace")
        and STATE_FIELDS & {keyword.arg for keyword in node.keywords}
    }

    assert changes == {"dispatch/transitions.py"}
