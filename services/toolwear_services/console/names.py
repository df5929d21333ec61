"""Renaming, retiring and reinstating machines and tool types."""

from typing import Any

import msgspec
from pydantic import Field

from toolwear.core.names import FormerName, Scope
from toolwear.core.register import RegisterEntry
from toolwear.shop.register.questions import NameQuestion, name_questions
from toolwear_services.console.actions import RegisterAction
from toolwear_services.console.request_context import CurrentContext, RequestContext


class NamesReply(msgspec.Struct, frozen=True):
    former: list[FormerName]
    questions: list[NameQuestion]


def names(context: CurrentContext) -> NamesReply:
    """The machines and tool types that are renamed or retired, and what a person should settle about them."""
    return NamesReply([one for _, one in sorted(context.names.former.items())], questions(context))


def questions(context: RequestContext) -> list[NameQuestion]:
    with context.read() as connection:
        return name_questions(connection, context.plant, context.now)


class _AboutName(RegisterAction):
    scope: Scope
    name: str


class Rename(_AboutName):
    """Rename a machine or a tool type, with its history."""

    new_name: str = Field(description="If it is in use already, the two histories become one.")

    def enter(self, context: RequestContext, **fields: Any) -> RegisterEntry:
        return context.register.rename(**fields)


class Retire(_AboutName):
    """Take a machine or a tool type out of service. It keeps its history."""

    def enter(self, context: RequestContext, **fields: Any) -> RegisterEntry:
        return context.register.retire(**fields)


class Reinstate(_AboutName):
    """Bring back a retired machine or tool type, or free a former name for another."""

    def enter(self, context: RequestContext, **fields: Any) -> RegisterEntry:
        return context.register.reinstate(**fields)
