"""Saving, changing and finding subscriptions."""

from hourhand.service.subscriptions.changes import (
    delete,
    edit,
    get,
    listing,
    page,
    pause,
    paused,
    resume,
    set_zone,
    times_of,
)
from hourhand.service.subscriptions.saving import Saved, put, save

__all__ = [
    "Saved",
    "delete",
    "edit",
    "get",
    "listing",
    "page",
    "pause",
    "paused",
    "put",
    "resume",
    "save",
    "set_zone",
    "times_of",
]
