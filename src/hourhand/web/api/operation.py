"""An operation is a function whose annotations say what it takes and what it answers."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

from hourhand.web.api.inputs import IfMatch

F = TypeVar("F", bound=Callable[..., Any])


class Operation(NamedTuple):
    method: str
    path: str
    function: Callable[..., Any]
    """Takes the engine and, by keyword, each of `parts`."""
    parts: dict[str, Any]
    """The types of its `query`, `headers` and `body`. The query holds the path's parameters too."""
    result: Any

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def creates(self) -> bool:
        """Whether its result has a `created`, which makes the status 201."""
        return hasattr(self.result, "created")

    @property
    def conditional(self) -> bool:
        return issubclass(self.parts.get("headers", object), IfMatch)

    @property
    def tagged(self) -> bool:
        """Whether its result has a `revision`, which is its ETag."""
        return hasattr(self.result, "revision")


class Operations(list[Operation]):
    def add(self, method: str, path: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            parts = get_type_hints(function)
            del parts["engine"]
            self.append(Operation(method, path, function, parts, parts.pop("return")))
            return function

        return register
