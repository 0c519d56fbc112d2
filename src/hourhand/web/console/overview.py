"""Health, the last day, the coming day, and the halt switch."""

from flask import Blueprint, current_app, flash, redirect, request, url_for
from werkzeug import Response

from hourhand.errors import ConflictError, NotFoundError
from hourhand.model import Reason
from hourhand.service.health import switch, trends
from hourhand.service.health.status import needing_attention, status
from hourhand.service.subscriptions.forecast import Forecast
from hourhand.web.console import charts
from hourhand.web.console.context import engine
from hourhand.web.console.views import page

routes = Blueprint("overview", __name__)


@routes.get("/")
def show() -> str:
    health, hours = status(engine()), trends.by_hour(engine())
    outlook = current_app.extensions["outlook"].latest()
    forecast = outlook if isinstance(outlook, Forecast) else None
    return page(
        "overview.html",
        health=health,
        attention=needing_attention(health),
        halts=[hold for hold in health.holds if hold.reason is Reason.HALTED],
        reports=engine().reports,
        lateness=charts.lateness(hours),
        outcomes=charts.outcomes(hours),
        forecast=forecast,
        load=forecast and charts.load(forecast),
        no_forecast=None if forecast else outlook,
    )


def _scope() -> tuple[str | None, str | None]:
    return request.form.get("report") or None, request.form.get("tenant") or None


@routes.post("/halt")
def halt() -> Response:
    report, tenant = _scope()
    try:
        halted = switch.halt_part(engine(), report, tenant, request.form.get("why", ""))
    except (ConflictError, NotFoundError) as error:
        flash(str(error), "bad")
    else:
        what = switch.scope_text(report, tenant)
        flash(f"Halted {what}. What comes due waits until the halt is lifted.")
        if halted.warning:
            flash(halted.warning, "bad")
    return redirect(url_for(".show"), 303)


@routes.post("/unhalt")
def unhalt() -> Response:
    report, tenant = _scope()
    try:
        switch.unhalt(engine(), report, tenant=tenant, stamp=request.form.get("stamp"))
        flash(f"The halt on {switch.scope_text(report, tenant)} is lifted.")
    except ConflictError as error:
        flash(str(error), "bad")
    return redirect(url_for(".show"), 303)
