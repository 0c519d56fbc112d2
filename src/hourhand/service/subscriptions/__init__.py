"""Saving, changing and finding subscriptions."""

from hourhand.service.subscriptions.changes import (
    Saved,
    delete,
    edit,
    get,
    listing,
    pause,
    paused,
    put,
    resume,
    save,
    set_zone,
    times_of,
)

__all__ = [
    "Saved",
    "delete",
    "edit",
    "get",
    "listing",
    "pause",
    "paused",
    "put",
    "resume",
    "save",
    "set_zone",
    "times_of",
]
