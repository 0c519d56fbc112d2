"""The stores that a restore or a migration left in the kept folder, for an erase to go through."""

import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

from hourhand.local.backup import DRAFT_SUFFIX, KEPT_FOLDER
from hourhand.local.store import SqliteStore
from hourhand.ports import KeptStore


def kept_stores(store: Path) -> list[KeptStore]:
    """What a killed copy or restore left half made is of no use, and is removed."""
    folder = store.parent / KEPT_FOLDER
    for draft in folder.glob(f"*{DRAFT_SUFFIX}*"):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
    return [KeptStore(str(path), partial(_open, path)) for path in sorted(folder.glob("*.db"))]


def _open(path: Path) -> closing[SqliteStore]:
    return closing(SqliteStore(path))
