"""`hourhand serve`."""

from ipaddress import ip_address
from urllib.parse import urlsplit

import click

from hourhand.cli.logs import log_to_stderr
from hourhand.cli.output import note, warn
from hourhand.cli.target import Target, on_target
from hourhand.errors import HourhandError
from hourhand.web import server as http
from hourhand.web.api import problems
from hourhand.web.api.wsgi import application


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8700, show_default=True, help="0 picks one."
)
@click.option(
    "--public-only",
    is_flag=True,
    help="Serve only recipients' links and the signed tick, for a proxy on the internet.",
)
@on_target()
def serve(target: Target, host: str, port: int, public_only: bool) -> None:
    """Serve the HTTP API and recipients' links on this machine, until Ctrl-C or SIGTERM.

    It sends nothing itself: keep `hourhand run` going beside it. Requests need the bearer token
    that `hourhand secret api-token` prints.
    """
    if target.stack_name:
        raise HourhandError(
            f"The stack {target.stack_name!r} has an API of its own. To serve this folder's file, "
            "give --local."
        )
    machine = target.machine
    app = application(
        machine.engine,
        machine.secrets,
        tick_endpoint=machine.project.config.tick_endpoint,
        public_only=public_only,
    )

    def ready(url: str) -> None:
        target.announce()
        note("This sends nothing itself: keep `hourhand run` going beside it.")
        if not public_only:
            note("Requests need the bearer token that `hourhand secret api-token` prints.")
            if not ip_address(urlsplit(url).hostname or "").is_loopback:
                warn("Other machines can reach this, and HTTP shows the token. Put TLS in front.")
        note(f"Serving {'public routes only' if public_only else 'the API'} on {url}")

    log_to_stderr()
    http.serve(app, host, port, ready, refusal=problems.refusal)
