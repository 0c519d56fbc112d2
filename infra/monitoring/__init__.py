"""The alarms, their topic, the dashboard and the saved log queries."""

from .construct import RUNBOOK, Monitoring
from .watched import Watched

__all__ = ["RUNBOOK", "Monitoring", "Watched"]
