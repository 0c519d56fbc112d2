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
def halt_sending(engine: Engine, query: inputs.HaltQuery, body: inputs.HaltReason) -> Holds:
    """Stop all sending, or a report's or a tenant's. What comes due waits."""
    halted = switch.halt_part(engine, query.report, query.tenant, body.why)
    return Holds(switch.holds(engine), halted.warning)


@operations.add("DELETE", "/v1/halt")
def unhalt_sending(engine: Engine, query: inputs.UnhaltQuery) -> Holds:
    """Lift the halt that was made with this report and tenant. Others stay."""
    switch.unhalt(engine, query.report, tenant=query.tenant, stamp=query.stamp)
    return Holds(switch.holds(engine))
