"""Write a file-manager-mcp tool in Python. This module also works natively, for unit tests."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Right = Literal["list", "read", "create", "modify", "move", "delete", "undo"]
Function = TypeVar("Function", bound=Callable[..., object])

settings: dict[str, Any] = {}
"""The tool's `[tools.NAME.settings]` table. It is filled before each call."""


class ToolError(Exception):
    """Fails the call with a message for the model, and without a traceback."""


@dataclass
class Media:
    """An image or audio result."""

    mime_type: str
    data: bytes


@dataclass
class Definition:
    function: Callable[..., object]
    name: str
    version: str
    description: str
    input_schema: Mapping[str, object]
    output_schema: Mapping[str, object] | None
    needs: Mapping[Right, Sequence[str]]


definitions: list[Definition] = []


def tool(
    *,
    name: str,
    input_schema: Mapping[str, object],
    needs: Mapping[Right, Sequence[str]],
    output_schema: Mapping[str, object] | None = None,
    version: str = "0.1.0",
) -> Callable[[Function], Function]:
    """Exports a function as the tool. Its docstring is the description that the model reads.

    The function receives the call's arguments as keyword arguments. It returns a `str`, a `Media`,
    a list of those, or a `dict` that matches `output_schema`.
    """

    def register(function: Function) -> Function:
        description = inspect.getdoc(function) or ""
        definitions.append(
            Definition(function, name, version, description, input_schema, output_schema, needs)
        )
        return function

    return register
