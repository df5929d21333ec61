"""Saying in plain sentences what is wrong with a form, a request, a file's row or a setting."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from toolwear.core.errors import ToolwearError

Problem = Mapping[str, Any]  # one of pydantic's errors

# By pydantic's kind of error or, failing that, by its first word.
_FAULTS = {
    "missing": "is missing. Fill it in",
    "missing_argument": "is missing. Give it",
    "extra_forbidden": "is not known. Correct its spelling, or leave it out",
    "unexpected": "is not known. Correct its spelling, or leave it out",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be {ge} or more",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be {le} or less",
    "multiple_of": "must be a multiple of {multiple_of}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "union_tag_invalid": "needs a {discriminator} that is one of {expected_tags}",
    "union_tag_not_found": "needs a {discriminator}",
    "string_too_short": "must not be blank",
    "string_too_long": "must be at most {max_length} characters long",
    "string_pattern_mismatch": "must be written in the pattern {pattern}",
    "too_short": "needs {min_length} or more items",
    "too_long": "may have at most {max_length} items",
    "value_error": "is not valid: {error}",
    "is_instance_of": "must be of the class {class}",
    "string_unicode": "must be plain text, in unicode",
    "string": "must be text",
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a number",
    "bool": "must be true or false",
    "date": "must be a date, such as 2027-01-04",
    "datetime": "must be a date with a time, such as 2027-01-04 06:30",
    "time": "must be a time of day, such as 06:30",
    "zoneinfo": "must name a time zone, such as Europe/Berlin",
    "path": "must be a path",
    "json": "must be JSON",
    **dict.fromkeys(("list", "tuple", "set", "frozen_set_type", "sequence", "iterable"), "must be a list"),
    **dict.fromkeys(("dict", "mapping", "model", "dataclass"), "must be a set of names with their values"),
}


class InvalidError(ToolwearError):
    """Its message has each field's name in backticks, as a file or a program spells it."""

    def with_labels(self, label: Callable[[str], str]) -> str:
        """For somebody who knows the fields only by what a form calls them."""
        return re.sub(r"`(\w+)(?:\[\d+\])?`", lambda name: f'"{label(name[1])}"', str(self))


def invalid(problems: Iterable[Problem]) -> InvalidError:
    return InvalidError(" ".join(sentences(problems)[:5]))


def unconvertible(error: msgspec.ValidationError) -> InvalidError:
    """msgspec gives only a message, which ends with the field's path."""
    place = re.search(r"`\$\.(.+)`$", str(error))
    return invalid([{"type": "unknown", "loc": [place[1]] if place else []}])


def sentences(problems: Iterable[Problem]) -> list[str]:
    """One for each field. The values stay out, because a misplaced one may be a password."""
    return list(dict.fromkeys(_sentence(problem) for problem in problems))


def _sentence(problem: Problem) -> str:
    kind, name = problem["type"], _field_name(problem["loc"])
    facts = {key: _plain(value) for key, value in problem.get("ctx", {}).items()}
    if kind == "value_error" and not name:
        return f"{facts['error'][:1].upper()}{facts['error'][1:].rstrip('.')}."
    fault = _FAULTS.get(kind) or _FAULTS.get(kind.partition("_")[0], "cannot have that value")
    return f"{f'`{name}`' if name else 'What was sent'} {fault.format_map(facts).rstrip('.')}."


def _field_name(location: Sequence[int | str]) -> str:
    """Such as machines[2].name, counted from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part[:50]}" for part in location)
    return "".join(parts).lstrip(".").encode(errors="replace").decode()


def _plain(value: object) -> str:
    return f"{value:,}".removesuffix(".0") if isinstance(value, int | float) else str(value)
