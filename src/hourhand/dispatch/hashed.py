"""Notes filed under a keyed hash: suppressed addresses, and what is left of erased accounts."""

import hmac
from collections.abc import Iterable

from hourhand.dispatch.engine import Engine
from hourhand.dispatch.writes import Read, read_apart, update
from hourhand.errors import HourhandError
from hourhand.model import Note, NoteKey, SubscriptionKey

SUPPRESSION = "suppression"
"""Filed under `address_text`."""
OWNER = "owner"
"""Filed under an account: the suppressions that its own mail caused, for an erase to find."""
ERASED = "erased"
"""Filed under `subscription_text`. Holds `revision`, `status` and `last_sent`."""

_FINGERPRINT = NoteKey("meta", "hash_key")


def address_text(address: str) -> str:
    return address.lower()


def subscription_text(key: SubscriptionKey) -> str:
    return "\0".join(key)


def find(engine: Engine, kind: str, texts: Iterable[str]) -> dict[str, Note]:
    secret, keys = _keys(engine, kind, texts)
    return _by_text(secret, keys, engine.store.notes.get([_FINGERPRINT, *keys]))


def find_apart(engine: Engine, kind: str, texts: Iterable[str]) -> Read[str, Note]:
    """`find`, for which a note that cannot be read is no error."""
    secret, keys = _keys(engine, kind, texts)
    notes, unreadable = read_apart(engine.store.notes, [_FINGERPRINT, *keys])
    doubted = keys if _FINGERPRINT in unreadable else unreadable
    return Read(_by_text(secret, keys, notes), {keys[key] for key in doubted})


def key_for(engine: Engine, kind: str, text: str) -> NoteKey:
    """Where to write the note on `text`. From here on the store is tied to this hash key."""
    secret = engine.hash_key()
    first = Note(key=_FINGERPRINT, value={"digest": _digest(secret, "")})
    _check(secret, update(engine.store.notes, _FINGERPRINT, lambda old: None if old else first))
    return NoteKey(kind, _digest(secret, text))


def _keys(engine: Engine, kind: str, texts: Iterable[str]) -> tuple[bytes, dict[NoteKey, str]]:
    secret = engine.hash_key()
    return secret, {NoteKey(kind, _digest(secret, text)): text for text in texts}


def _by_text(
    secret: bytes, keys: dict[NoteKey, str], notes: dict[NoteKey, Note]
) -> dict[str, Note]:
    _check(secret, notes.pop(_FINGERPRINT, None))
    return {keys[key]: note for key, note in notes.items()}


def _digest(secret: bytes, text: str) -> str:
    return hmac.digest(secret, text.encode(), "sha256")[:16].hex()


def _check(secret: bytes, fingerprint: Note | None) -> None:
    """Under another key every opt-out would look absent, and its address would get mail."""
    if fingerprint and fingerprint.value["digest"] != _digest(secret, ""):
        raise HourhandError(
            "The secrets' `seed` is not the one that this store's suppressions were filed under. "
            "Restore the secrets that belong to the store; nothing is sent until then."
        )
