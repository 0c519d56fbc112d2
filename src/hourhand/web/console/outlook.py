"""The forecast, kept between page loads: it reads every subscription that is due within a day."""

import threading
import time

from hourhand.service.subscriptions.forecast import Forecast, forecast
from hourhand.web.console.context import Subject

PATIENCE_SECONDS = 0.5
REST_FACTOR = 60
"""A forecast is kept this many times as long as it took: moments if small, and long if large."""


class Outlook:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._latest: Forecast | str | None = None
        self._good_until = 0.0

    def latest(self) -> Forecast | str | None:
        """The newest forecast, or why there is none. None while the first is being made."""
        with self._lock:
            idle = self._worker is None or not self._worker.is_alive()
            if idle and time.monotonic() >= self._good_until:
                self._worker = threading.Thread(target=self._refresh, daemon=True)
                self._worker.start()
                self._worker.join(PATIENCE_SECONDS)
        return self._latest

    def _refresh(self) -> None:
        began = time.monotonic()
        try:
            self._latest = forecast(self._subject.engine, self._subject.quota())
        except Exception as error:
            self._latest = self._subject.trouble(error)
        else:
            self._good_until = began + (time.monotonic() - began) * REST_FACTOR
