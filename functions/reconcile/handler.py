"""Every five minutes, on a rule of its own: mend whatever the tick and the workers left undone."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from hourhand.aws.invocation import Event, deadline, entry_point
from hourhand.aws.limits import RECONCILE_RESERVE
from hourhand.aws.wiring import Stack
from hourhand.dispatch.reconcile import reconcile


@entry_point
def handler(stack: Stack, event: Event, context: LambdaContext) -> None:
    reconcile(stack.engine, deadline(context, reserve=RECONCILE_RESERVE))
