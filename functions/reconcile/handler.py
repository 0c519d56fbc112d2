"""Every five minutes, on a rule of its own: mend what was left undone, then measure health."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from hourhand.aws.invocation import Event, deadline, entry_point
from hourhand.aws.limits import RECONCILE_RESERVE
from hourhand.aws.wiring import Stack
from hourhand.dispatch.reconcile import reconcile
from hourhand.service.health import measure_problems


@entry_point
def handler(stack: Stack, event: Event, context: LambdaContext) -> None:
    try:
        reconcile(stack.engine, deadline(context, reserve=RECONCILE_RESERVE))
    finally:
        # Afterwards, so that what reconcile has just mended is not counted.
        measure_problems(stack.engine)
