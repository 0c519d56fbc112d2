"""How much of one report's work may be in progress at once."""

from typing import NamedTuple

from hourhand.model import Policy, Settings


class Places(NamedTuple):
    sources: int
    """Calls to the data source."""
    sends: int
    """Mails in flight, or requests to one webhook host."""


def places_for(policy: Policy, settings: Settings) -> Places:
    """In a process that has them all."""
    return Places(policy.concurrency, policy.concurrency)
