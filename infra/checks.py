"""What is refused at synthesis, because it would deploy and then misbehave."""

from collections.abc import Mapping

from aws_cdk import Stack

from hourhand.aws.deployment import METADATA_KEY, Resources, variable_name
from hourhand.aws.limits import FEWEST_WORKERS
from hourhand.errors import HourhandError
from hourhand.project import CONFIG_FILE, Project
from hourhand.reports import check_project

MOST_SHARDS = 256


def check_deployment(
    stack: Stack,
    project: Project,
    *,
    shards: int,
    environment: Mapping[str, str],
    adopts_tables: bool,
    has_secret: bool,
) -> None:
    if METADATA_KEY in (stack.template_options.metadata or {}):
        raise HourhandError(
            f"The stack {stack.stack_name} already holds Hourhand. Give each its own stack."
        )
    if not project.reports:
        raise HourhandError(f"{project.root} has no reports. `hourhand init` writes a sample.")
    if not 1 <= shards <= MOST_SHARDS:
        raise HourhandError(f"`shards` cannot be {shards}. Choose from 1 to {MOST_SHARDS}.")
    for name in map(variable_name, Resources.__struct_fields__):
        if name in environment:
            raise HourhandError(f"The stack sets {name} itself. Take it out of `environment`.")
    for policy in project.policies.values():
        if policy.has_source and policy.concurrency < FEWEST_WORKERS:
            raise HourhandError(
                f"reports/{policy.name}/report.toml: Lambda cannot keep to a `concurrency` of "
                f"{policy.concurrency}. Raise it to {FEWEST_WORKERS}."
            )
    if adopts_tables and not has_secret:
        raise HourhandError(
            "Existing tables need the secret that they were written with, or their suppressions "
            "and links are lost. Pass it as `secret`."
        )
    if adopts_tables and not project.settings.cutoff:
        raise HourhandError(
            "Existing tables may not know of the latest mails, which would be sent again. Set "
            f"`cutoff` in {CONFIG_FILE} to the instant at which the old stack stopped sending."
        )
    check_project(project)
