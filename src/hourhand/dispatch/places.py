"""How much of one report's work may be in progress at once."""

import math
from typing import NamedTuple

from hourhand.model import Policy, Settings

SEND_SECONDS = 0.4
"""The time allowed for one mail's mark and the provider's answer, when `send_rate` is to be met."""
MOST_SENDS = 20_000


class Places(NamedTuple):
    sources: int
    """Calls to the data source."""
    sends: int
    """Mails in flight, or requests to one webhook host."""


def places_for(policy: Policy, settings: Settings) -> Places:
    """Over all workers."""
    rate = settings.send_rate if policy.channel == "email" else None
    for_rate = min(math.ceil((rate or 0) * SEND_SECONDS), MOST_SENDS)
    return Places(policy.concurrency, max(policy.concurrency, for_rate))
