"""Routes for health and the halt switch."""

from hourhand.dispatch.engine import Engine
from hourhand.service.health import switch
from hourhand.service.health.status import Health, status
from hourhand.web.api import inputs
from hourhand.web.api.operation import Operations
from hourhand.web.api.results import Holds

operations = Operations()


@operations.add("GET", "/v1/status")
def get_status(engine: Engine) -> Health:
    """Check that sending is healthy. The status is 200 either way: read `healthy`."""
    return status(engine)


@operations.add("PUT", "/v1/halt")
def halt_sending(engine: Engine, query: inputs.ByReport, body: inputs.HaltReason) -> Holds:
    """Stop all sending, or one report's. What comes due waits."""
    switch.halt(engine, query.report, body.why)
    return Holds(switch.holds(engine))


@operations.add("DELETE", "/v1/halt")
def unhalt_sending(engine: Engine, query: inputs.UnhaltQuery) -> Holds:
    """Lift the halt on all sending, or on one report. Each leaves the other."""
    switch.unhalt(engine, query.report, stamp=query.stamp)
    return Holds(switch.holds(engine))
