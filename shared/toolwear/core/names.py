"""The names that machines and tool types have had, and which of them are retired."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal

import msgspec

Scope = Literal["machine", "tool_type"]
SCOPE_IN_WORDS: dict[Scope, str] = {"machine": "machine", "tool_type": "tool type"}


def name_key(name: str) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(name.split()).casefold()


class Naming(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an entry renames, retires or reinstates, in the names of that time."""

    scope: Scope
    name: str
    new_name: str | None = None
    joins: bool = False  # the new name was in use already


class FormerName(msgspec.Struct, frozen=True):
    scope: Scope
    name: str
    renamed_to: str | None  # None: retired
    entry_id: int
    author: str
    since: datetime


class Names:
    def __init__(self, former: Iterable[FormerName] = ()) -> None:
        self.former = {(one.scope, one.name): one for one in former}

    def renamings(self, scope: Scope, name: str) -> Iterator[FormerName]:
        """The steps from that name to the current one."""
        while (step := self.former.get((scope, name))) and step.renamed_to:
            yield step
            name = step.renamed_to

    def current(self, scope: Scope, name: str) -> str:
        for step in self.renamings(scope, name):
            name = step.renamed_to or name
        return name

    def renamed(self, scope: Scope) -> dict[str, str]:
        """The current name for each former one."""
        former = (one.name for one in self.former.values() if one.scope == scope and one.renamed_to)
        return {name: self.current(scope, name) for name in former}

    def retired(self, scope: Scope) -> dict[str, FormerName]:
        return {one.name: one for one in self.former.values() if one.scope == scope and not one.renamed_to}

    def ever(self, scope: Scope, name: str) -> list[str]:
        """That name, and the former ones that lead to it."""
        return [name, *(old for old, new in self.renamed(scope).items() if new == name)]

    def machines(self, names: Iterable[str]) -> tuple[str, ...]:
        """The current names, each once."""
        return tuple(dict.fromkeys(self.current("machine", name) for name in names))
