"""A team's own CDK app, run on the installed wheel: one plain stack, and one with every option."""

import sys

from aws_cdk import App, Stack, Validations
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_certificatemanager as certificates
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_secretsmanager as secretsmanager
from cdk_nag import AwsSolutionsChecks
from hourhand.infra import ExistingTables, Hourhand

ARN = "arn:aws:{}:us-east-1:111111111111:{}"
project = sys.argv[1]
app = App()
Validations.of(app).add_plugins(AwsSolutionsChecks(app, write_suppressions_to_cloud_formation=True))

Hourhand(Stack(app, "Plain"), "Hourhand", project=project, warm_writes=8000)

stack = Stack(app, "Full")
certificate = certificates.Certificate.from_certificate_arn(
    stack, "Certificate", ARN.format("acm", "certificate/1")
)
hourhand = Hourhand(
    stack,
    "Mailer",
    project=project,
    vpc=ec2.Vpc.from_vpc_attributes(
        stack,
        "Vpc",
        vpc_id="vpc-12345678",
        availability_zones=["us-east-1a"],
        private_subnet_ids=["subnet-12345678"],
    ),
    environment={"DATABASE_HOST": "db.internal"},
    domain=gateway.DomainName(
        stack, "Domain", domain_name="reports.example.com", certificate=certificate
    ),
    secret=secretsmanager.Secret.from_secret_complete_arn(
        stack, "Secret", ARN.format("secretsmanager", "secret:kept-AbCdEf")
    ),
    existing_tables=ExistingTables("old-subscriptions", "old-deliveries", "old-notes"),
    existing_bucket="old-artifacts",
)
database = ec2.SecurityGroup.from_security_group_id(stack, "Database", "sg-12345678")
hourhand.connections.allow_to(database, ec2.Port.POSTGRES)
hourhand.worker_role.add_to_principal_policy(
    iam.PolicyStatement(actions=["rds-db:connect"], resources=[ARN.format("rds-db", "dbuser:a/b")])
)
team = iam.Role(stack, "Team", assumed_by=iam.AccountRootPrincipal())
hourhand.grant_api(team)
hourhand.grant_operate(team)
app.synth()
