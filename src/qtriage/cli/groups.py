"""Options that several commands share, declared once. Typer has no such groups of its own."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Group:
    """In `Annotated[T, Group(build)]`: the parameters of `build` are options, and it returns T."""

    build: Callable[..., Any]


def expand_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as Typer needs it, with each group's options as parameters of its own."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        match getattr(parameter.annotation, "__metadata__", ()):
            case (Group(build),):
                build = expand_groups(build)
                members = inspect.signature(build).parameters
                groups[name] = build, members
                parameters += members.values()
            case _:
                parameters.append(parameter)

    @functools.wraps(command)
    def expanded(**given: Any) -> Any:
        built = {
            name: build(**{member: given.pop(member) for member in members})
            for name, (build, members) in groups.items()
        }
        return command(**given, **built)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    vars(expanded)["__signature__"] = signature
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded
