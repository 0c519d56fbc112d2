"""Hourly column charts, as shares of the plot. The template draws them and tabulates them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hourhand.model import State
from hourhand.service.health.trends import Hour
from hourhand.service.subscriptions.forecast import Forecast
from hourhand.service.wording import duration

_OUTCOMES = (State.SENT, State.SKIPPED, State.CANCELLED, State.UNKNOWN, State.FAILED)
_RUNGS = (0.001, 0.01, 0.1, 1, 10, 60, 600, 3600, 86400, 864000, 86400 * 365)
"""Seconds. Lateness runs from moments to days, so its axis is logarithmic."""


class Bar(NamedTuple):
    series: str
    bottom: float
    top: float


class Column(NamedTuple):
    start_at: datetime
    bars: list[Bar]
    figures: list[str]
    """One for each series."""


class Chart(NamedTuple):
    series: Sequence[str]
    grid: list[tuple[float, str]]
    columns: list[Column]


def outcomes(hours: Sequence[Hour]) -> Chart | None:
    counts = {h.start_at: {s.value: n for s, n in h.summary.outcomes.items()} for h in hours}
    return _stacked([state.value for state in _OUTCOMES], counts)


def load(forecast: Forecast) -> Chart | None:
    first = forecast.start_at.replace(minute=0, second=0, microsecond=0)
    counts = {first + timedelta(hours=n): Counter[str]() for n in range(25)}
    for minute in forecast.minutes:
        counts[minute.start_at.replace(minute=0)]["deliveries"] += minute.deliveries
    return _stacked(["deliveries"], counts)


def lateness(hours: Sequence[Hour]) -> Chart | None:
    worst = max((h.summary.lateness.p99 for h in hours if h.summary.lateness), default=None)
    if worst is None:
        return None
    ceiling = next(rung for rung in _RUNGS if rung >= max(worst, 10))

    def height(seconds: float) -> float:
        return math.log(seconds / _RUNGS[0]) / math.log(ceiling / _RUNGS[0])

    columns = []
    for hour in hours:
        if found := hour.summary.lateness:
            median = height(found.p50)
            bars = [Bar("median", 0, median), Bar("p99", median, height(found.p99))]
            columns.append(Column(hour.start_at, bars, [duration(found.p50), duration(found.p99)]))
        else:
            columns.append(Column(hour.start_at, [], []))
    grid = [(height(rung), duration(rung)) for rung in _RUNGS[1:] if rung <= ceiling]
    return Chart(["median", "p99"], grid, columns)


def _stacked(series: Sequence[str], hours: Mapping[datetime, Mapping[str, int]]) -> Chart | None:
    highest = max(sum(counts.values()) for counts in hours.values())
    if not highest:
        return None
    series = [name for name in series if any(counts.get(name) for counts in hours.values())]
    steps = (unit * 10**power for power in range(12) for unit in (1, 2, 5))
    step = next(each for each in steps if each * 4 >= highest)
    ceiling = math.ceil(highest / step) * step
    columns = []
    for start_at, counts in hours.items():
        bars, below = [], 0
        for name in series:
            if count := counts.get(name, 0):
                bars.append(Bar(name, below / ceiling, (below + count) / ceiling))
                below += count
        columns.append(Column(start_at, bars, [f"{counts.get(name, 0):,}" for name in series]))
    return Chart(series, [(n / ceiling, f"{n:,}") for n in range(0, ceiling + 1, step)], columns)
