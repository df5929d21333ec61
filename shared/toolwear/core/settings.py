"""Checking settings that a user gave by name."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from toolwear.core.errors import ToolwearError

Settings = TypeVar("Settings", bound=msgspec.Struct)


def checked_settings(argument: str, values: Mapping[str, object], kind: type[Settings]) -> Settings:
    """Numbers may be given as text. An error names `argument`."""
    remedy = f"The names are: {', '.join(kind.__struct_fields__)}."
    if unknown := [name for name in values if name not in kind.__struct_fields__]:
        raise ToolwearError(f"{argument}: there is no {unknown[0]!r}. {remedy}")
    try:
        return msgspec.convert({name: str(value) for name, value in values.items()}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ToolwearError(f"{argument}: {error}. {remedy}") from error
