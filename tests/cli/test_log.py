from tests.support.cli import new_project

KEY = ["007", "daily-summary"]
FIELDS = ["--to", "zoe@example.com", "--zone", "Europe/Paris", "--every", "day", "--at", "8:00"]


def test_the_log_shows_what_changed_until_a_delete_removes_the_person(tmp_path):
    cli = new_project(tmp_path)
    cli.ok("put", *KEY, *FIELDS)
    cli.ok("edit", *KEY, "--to", "z@example.com", "--name", "Zoë")
    cli.ok("pause", *KEY)
    _, created, edited, paused = cli.ok("log", "007").stdout.splitlines()
    assert "to: zoe@example.com; zone: Europe/Paris; every: day; at: 08:00" in created
    assert edited.endswith("to: zoe@example.com -> z@example.com; name: (none) -> Zoë")
    assert paused.split()[-2:] == ["operator", "paused"]
    assert cli.json("log", "007", "--report", KEY[1])[1]["fields"] == ["to", "name"]

    cli.ok("delete", *KEY)
    shown = cli.ok("log", "007").stdout
    assert ("(removed by the delete)" in shown, "example.com" in shown) == (True, False)
    assert "no subscription to 'weekly'" in cli.refused("log", "007", "--report", "weekly")
