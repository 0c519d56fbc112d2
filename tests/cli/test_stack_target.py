"""Commands on a stack."""

from hourhand.channels.ses import SesChannel
from hourhand.model import Quota
from hourhand.secrets import Secrets
from tests.support.cli import Cli, new_project
from tests.support.moto_stack import PUT
from tests.support.stores import clients_of


def test_a_stack_needs_no_project_folder(moto_stack, tmp_path):
    cli = Cli(tmp_path)
    assert f"stack {moto_stack} in us-east-1" in cli.ok("--stack", moto_stack, *PUT).stderr
    assert cli.json("list", "--stack", moto_stack)[0]["next_due_at"] == "2100-01-04T08:00:00Z"
    assert cli.json("secret", "tick", "--stack", moto_stack)[0]["value"] == Secrets(seed="s").tick
    assert "no stack named 'Other'" in cli.refused("list", "--stack", "Other")
    assert list(tmp_path.iterdir()) == []


def test_the_stack_in_the_project_is_the_default_and_local_overrides(moto_stack, tmp_path):
    cli = new_project(tmp_path)
    with (tmp_path / "hourhand.toml").open("a") as config:
        config.write(f'stack = "{moto_stack}"\n')
    assert moto_stack in cli.ok(*PUT).stderr
    assert cli.json("list", "--local") == []


def test_a_test_mail_goes_through_ses_and_warns_of_undeployed_changes(moto_stack, tmp_path):
    cli, ses = new_project(tmp_path), clients_of("moto")["ses"]
    (tmp_path / "reports/daily-summary/subject.txt").write_text("Changed")
    before = ses.get_send_quota()["SentLast24Hours"]
    result = cli.ok("send-test", "daily-summary", "--to", "me@example.com", "--stack", moto_stack)
    assert "went to SES" in result.stdout
    assert "not the version that is deployed" in result.stderr
    assert ses.get_send_quota()["SentLast24Hours"] > before
    assert cli.json("history", "--stack", moto_stack) == []
    assert not (tmp_path / "outbox").exists()


def test_the_forecast_says_when_it_had_to_assume_the_rate(moto_stack, tmp_path, monkeypatch):
    def forecast(quota):
        monkeypatch.setattr(SesChannel, "quota", lambda _: quota)
        return Cli(tmp_path).ok("forecast", "--stack", moto_stack)

    known, unknown = forecast(Quota(per_second=10)), forecast(None)
    assert "Rate: 8 mails a second" in known.stdout
    assert "did not give its quota" not in known.stderr
    assert "Rate: 0.8 mails a second" in unknown.stdout
    assert "did not give its quota" in unknown.stderr
