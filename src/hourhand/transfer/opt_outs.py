"""The many ways in which a table says that someone wants no mail.

What is not understood is refused: a guess here could mail a person who has opted out.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from hourhand.errors import HourhandError
from hourhand.model import Status

Reader = Callable[[str, object], Status]
"""From a column's name and a cell to the status that it asks for."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NOTHING = _words("null none nil na nan") | {""}
_YES = _words("yes y true t 1 x on ja oui si sí wahr vrai ✓ ✔")
_NO = _words("no n false f 0 off nein non falsch faux")
_OPTED_OUT = _words(
    "unsubscribed unsubscribe unsub unsubbed optout optedout donotemail donotmail donotcontact "
    "donotsend dnc suppressed bounced hardbounced complained cleaned blocked blacklisted"
)
_STATUSES = {
    **dict.fromkeys(
        _words("active subscribed enabled optin optedin setaside finished"), Status.ACTIVE
    ),
    **dict.fromkeys(_words("paused pause inactive disabled suspended onhold"), Status.PAUSED),
    **dict.fromkeys(_OPTED_OUT | {"cancelled", "canceled"}, Status.UNSUBSCRIBED),
}
_A_DATE = re.compile(r"(?!0000)\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d\d|\d{9,13}$|.*\b20\d\d\b")
_SUSPECT = re.compile(
    r"unsub|subscribe|opt(ed|ing)?(out|in)|consent|donot|dont|noe?mail|nocontact|suppress|bounce"
    r"|complain|(black|block|deny)list|acceptsmarketing|permission|abgemeld|abbestell|desabonn"
    r"|desinscri"
)
_AFFIXES = re.compile(r"^(is|has)?(email)?|(from|of)?(emails?)?(at|on|date|time|flag)?$")
_PUNCTUATION = re.compile(r"[\s_\\/'-]+")


def column_reader(name: str) -> Reader | None:
    """How to read the column with this squashed name, if it is about opting out."""
    if name in ("status", "subscriptionstatus", "subscriberstatus", "emailstatus"):
        return _status
    stem = name if name in _OPTED_OUT else _AFFIXES.sub("", name)
    if name in _OPTED_OUT or stem in _OPTED_OUT or f"{stem}email" in _OPTED_OUT:
        return partial(_stops, Status.UNSUBSCRIBED)
    if stem in ("paused", "inactive", "disabled"):
        return partial(_stops, Status.PAUSED)
    if name.endswith(("at", "on", "date", "time")):
        return None  # When someone subscribed does not say whether they still are.
    if stem in ("subscribed", "optin", "optedin", "consent"):
        return partial(_allows, Status.UNSUBSCRIBED)
    return partial(_allows, Status.PAUSED) if stem in ("active", "enabled") else None


def looks_like_opt_out(name: str) -> bool:
    harmless = name.endswith(("url", "link", "token", "id", "reason")) or name == "subscribedat"
    return not harmless and bool(_SUSPECT.search(name))


def says_opted_out(cell: object) -> bool:
    return type(cell) is str and 5 <= len(cell) < 20 and _word(cell).startswith(_PLAINLY_OUT)


_PLAINLY_OUT = ("unsub", "optout", "optedout", "donotemail", "donotmail", "donotcontact")


def _status(column: str, cell: object) -> Status:
    word = _word(cell)
    if word in _NOTHING:
        return Status.ACTIVE
    if word not in _STATUSES:
        raise _unclear(column, cell, "active, paused or unsubscribed")
    return _STATUSES[word]


def _stops(status: Status, column: str, cell: object) -> Status:
    """A column such as `unsubscribed`, or `unsubscribed_at`, where any date means yes."""
    word = _word(cell)
    if word in _NOTHING or word in _NO or _STATUSES.get(word) is Status.ACTIVE:
        return Status.ACTIVE
    if word in _STATUSES:
        return _STATUSES[word]
    if word in _YES or isinstance(cell, date) or _A_DATE.match(str(cell).strip()):
        return status
    raise _unclear(column, cell, "yes or no")


def _allows(status: Status, column: str, cell: object) -> Status:
    """A column such as `subscribed`, where an empty cell could mean either."""
    word = _word(cell)
    if word in _YES or word in _NO:
        return Status.ACTIVE if word in _YES else status
    if word not in _STATUSES:
        raise _unclear(column, cell, "yes or no")
    return _STATUSES[word]


def _word(cell: object) -> str:
    text = "" if cell is None else str(cell).strip().lower()
    return "" if text == "\\n" else _PUNCTUATION.sub("", text).removesuffix(".0")


def _unclear(column: str, cell: object, choices: str) -> HourhandError:
    shown = "" if cell is None else str(cell)[:40]
    return HourhandError(
        f"{column!r} is {shown!r}, which does not say whether to send. Write {choices}, or pass "
        f"the column over with --ignore.",
        field="status",
    )
