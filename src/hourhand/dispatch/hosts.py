"""Webhook hosts take turns, so that one that hangs holds up no other."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hourhand.dispatch.holds import Gate
from hourhand.dispatch.reader import Reader
from hourhand.dispatch.shift import Shift
from hourhand.dispatch.transitions import FIRST_RETRY
from hourhand.dispatch.turns import Turn, Turns, Wait
from hourhand.model import DeliveryKey, Reason

FIRST_PLACES = 2
HOSTS_AT_ONCE = 4
"""So many hosts can use all their places at the same time."""
HANGING = Wait(Reason.PROVIDER_DOWN, FIRST_RETRY, "Its host let another request time out.")


@dataclass
class _Host:
    name: str
    places: int
    """One more for each answer, and only one after a timeout."""
    busy: int = 0
    hangs: bool = False
    waiting: deque[asyncio.Future[bool]] = field(default_factory=deque)
    """Each is told whether it has a place."""


class Hosts(Turns):
    def __init__(self, gate: Gate, reader: Reader, most: int, first: int) -> None:
        """A host has `first` places, and can earn `most`."""
        super().__init__(gate)
        self._reader, self._most, self._first = reader, most, min(first, most)
        self._hosts: dict[str, _Host] = {}
        self._all = asyncio.Semaphore(most * HOSTS_AT_ONCE)

    async def take(self, shift: Shift, key: DeliveryKey) -> Turn | None:
        if hold := await self._gate.closed():
            return Turn(Wait(hold))
        reading = await self._reader.peek(key)
        name = urlsplit(reading.address).netloc if reading else ""
        host = self._hosts.setdefault(name, _Host(name, self._first))
        if host.busy < host.places:
            host.busy += 1
        elif host.hangs:
            return Turn(HANGING)
        else:
            host.waiting.append(place := asyncio.get_running_loop().create_future())
            if not await place:
                return Turn(HANGING)
        await self._all.acquire()
        return Turn(holds=host)

    def give_back(self, turn: Turn) -> None:
        if not isinstance(host := turn.holds, _Host):
            return
        self._all.release()
        host.busy -= 1
        if turn.outcome:
            host.hangs = turn.outcome.timed_out
            host.places = 1 if host.hangs else min(host.places + 1, self._most)
        while host.waiting and (host.hangs or host.busy < host.places):
            if not (place := host.waiting.popleft()).cancelled():
                host.busy += not host.hangs
                place.set_result(not host.hangs)
        if not host.busy and not host.hangs:
            del self._hosts[host.name]
