"""Mail as files in a folder, for trying Hourhand out and for development."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from hourhand.channels.details import trouble
from hourhand.model import OUTBOX, Answer, Message, Outcome, Quota, new_stamp

_UNSAFE = re.compile(r"[^A-Za-z0-9@+-]+")


class OutboxChannel:
    """Writes `<local date>_<report>_<account>_<time><random>.eml`, whole or not at all.

    No name is used twice, so a delivery that was sent twice shows as two files.
    """

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).absolute()

    def send(self, message: Message) -> Outcome:
        key = message.key
        report, account = _UNSAFE.sub("-", key.report[:64]), _UNSAFE.sub("-", key.account[:64])
        id = f"{time.time_ns() // 1000:013x}{new_stamp() & 0xFFFFFFFF:08x}"
        # Paths are plain text here: pathlib would double the cost of a send.
        draft = f"{self._folder}/.{id}.tmp"
        try:
            self._write(draft, message.body)
            os.rename(draft, f"{self._folder}/{key.local_date}_{report}_{account}_{id}.eml")  # noqa: PTH104
        except OSError as error:
            with suppress(OSError):
                Path(draft).unlink()
            return Outcome(Answer.DOWN, f"cannot write to the outbox: {trouble(error)}")
        return Outcome(Answer.ACCEPTED, provider_id=id, via=OUTBOX)

    def quota(self) -> Quota:
        return Quota()

    def _write(self, path: str, body: bytes) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            file = os.open(path, flags, 0o666)
        except FileNotFoundError:
            self._folder.mkdir(parents=True, exist_ok=True)
            file = os.open(path, flags, 0o666)
        try:
            while body:
                body = body[os.write(file, body) :]
        finally:
            os.close(file)
