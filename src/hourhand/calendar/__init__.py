"""Rules, zones and business days. Pure: no clock, and no I/O beyond loading package data."""

from hourhand.calendar.fields import FIELDS
from hourhand.calendar.periods import Bounds, Period, PeriodKind
from hourhand.calendar.schedule import Occurrence, Schedule
from hourhand.calendar.values import parse_date
from hourhand.calendar.versions import data_version
from hourhand.calendar.zones import load_zone, parse_zone, zone_names

__all__ = [
    "FIELDS",
    "Bounds",
    "Occurrence",
    "Period",
    "PeriodKind",
    "Schedule",
    "data_version",
    "load_zone",
    "parse_date",
    "parse_zone",
    "zone_names",
]
