"""The parts of the stack that AWS itself measures, and those metrics."""

from collections.abc import Mapping
from dataclasses import dataclass

from aws_cdk import Duration
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs


@dataclass(frozen=True)
class Watched:
    api: gateway.HttpApi
    functions: Mapping[str, lambda_.IFunction]
    feedback_queue: sqs.IQueue
    dead_letters: Mapping[str, sqs.IQueue]

    def api_requests(self, period: Duration) -> cloudwatch.Metric:
        return self.api.metric_count(statistic="Sum", period=period, label="requests")

    def api_errors(self, period: Duration) -> cloudwatch.Metric:
        return self.api.metric_server_error(statistic="Sum", period=period, label="API 5xx")

    def throttles(self, period: Duration) -> dict[str, cloudwatch.Metric]:
        return {
            name: function.metric_throttles(period=period, label=f"{name} throttled")
            for name, function in self.functions.items()
        }

    def feedback_age(self, period: Duration) -> cloudwatch.Metric:
        return self.feedback_queue.metric_approximate_age_of_oldest_message(period=period)
