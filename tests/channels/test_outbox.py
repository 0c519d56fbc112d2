import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from hourhand.channels.outbox import OutboxChannel
from hourhand.model import Answer
from tests.channels.samples import KEY, MAIL, message


def test_a_mail_becomes_one_file_in_a_folder_made_on_demand(tmp_path):
    outcome = OutboxChannel(tmp_path / "a" / "outbox").send(message())
    [file] = (tmp_path / "a" / "outbox").iterdir()
    assert outcome.answer is Answer.ACCEPTED
    assert file.name == f"2027-03-28_daily-summary_acct-1_{outcome.provider_id}.eml"
    assert file.read_bytes() == MAIL


def test_a_double_send_cannot_hide(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: OutboxChannel(tmp_path).send(message()), range(200)))
    assert len(list(tmp_path.glob("*.eml"))) == 200


@pytest.mark.parametrize("account", ["../../up", "/", "a\0b\n", "é" * 128, "a" * 256, "$(x):*"])
def test_any_account_gives_a_plain_name_inside_the_folder(tmp_path, account):
    OutboxChannel(tmp_path).send(message(key=KEY._replace(account=account)))
    [file] = tmp_path.iterdir()
    assert re.fullmatch(r"[\w-]+\.eml", file.name, re.ASCII)


def test_a_disk_that_fills_shows_no_partial_mail_and_fails_no_recipient(tmp_path, monkeypatch):
    write, seen = os.write, []

    def write_until_full(file, data):
        seen.append(list(tmp_path.glob("*.eml")))
        if len(seen) == 3:
            raise OSError(28, "No space left on device")
        return write(file, data[:10])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_until_full)
        outcome = OutboxChannel(tmp_path).send(message())
    assert outcome.answer is Answer.DOWN
    assert "No space left" in outcome.detail
    assert seen == [[], [], []]
    assert not list(tmp_path.iterdir())
