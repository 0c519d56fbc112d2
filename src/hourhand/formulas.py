"""Keeps CSV cells from becoming formulas, in a way that can be undone exactly."""

import re

# A spreadsheet whose list separator is a semicolon or a tab starts a cell after each of those too.
_CELL_START = r"(^|[;\t\r\n])"
# Apostrophes that were already there get one more, so that taking one away restores them.
_FORMULA = r"""(?=[' \xa0"]*[-=+@\uff0d\uff1d\uff0b\uff20])"""
_UNGUARDED = re.compile(_CELL_START + _FORMULA)
_GUARDED = re.compile(f"{_CELL_START}'{_FORMULA}")


def guard(text: str) -> str:
    return _UNGUARDED.sub(r"\1'", text) if _UNGUARDED.search(text) else text


def unguard(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text
