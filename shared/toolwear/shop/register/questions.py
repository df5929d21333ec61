"""What only a person can settle about a machine's or a tool type's name."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from toolwear.core.names import Scope
from toolwear.core.register import PLANT_FILE
from toolwear.plant.file import Plant
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.shop.register.plant_file import SILENT_AGAIN, SILENT_FOR_GOOD, retired_by_file
from toolwear.store.database import Connection
from toolwear.store.names import first_cuts
from toolwear.store.stream import latest_events


class NameQuestion(msgspec.Struct, frozen=True):
    """Something about a name that only a person can settle."""

    scope: Scope
    name: str
    message: str
    new_names: tuple[str, ...] = ()  # what it may be called now, the likeliest first
    may_retire: bool = False
    may_reinstate: bool = False


def name_questions(connection: Connection, plant: Plant, now: datetime) -> list[NameQuestion]:
    builder = EntryBuilder(connection, plant)
    return [*_about_machines(builder, now), *_about_types(builder)]


def _about_machines(builder: EntryBuilder, now: datetime) -> Iterator[NameQuestion]:
    plant, names = builder.plant, builder.names
    statuses = latest_events(builder.connection, retired_too=True)
    retired, stated = names.retired("machine"), [machine.name for machine in plant.machines]
    in_file, in_service = set(names.machines(stated)), builder.known("machine") - retired.keys()
    stale_from = now - timedelta(minutes=plant.planner.stale_min)
    for name in stated:
        if (current := names.current("machine", name)) != name and current in stated:
            message = (
                f"The plant file names both {name} and {current}, but {name} was renamed to {current}, so "
                f"what either cuts is counted for {current}. If {name} is another machine now, reinstate it."
            )
            yield NameQuestion("machine", name, message, may_reinstate=True)
    for name, retirement in retired.items():
        status = statuses.get(name)
        runs = status and status.execution != "stopped" and status.time > max(retirement.since, stale_from)
        if runs and retirement.author != PLANT_FILE:
            message = f"{name} is retired but still reports, and its tools are not watched."
            yield NameQuestion("machine", name, message, may_reinstate=True)

    silent = {name for name in in_service - in_file if name in statuses and statuses[name].time < stale_from}
    dropped = retired_by_file(names, "machine").keys()
    began = first_cuts(builder.connection) if silent or dropped else {}
    for name in sorted({*dropped, *silent}):
        ended = statuses[name].time if name in statuses else now
        later = [one for one in in_service - {name} if began.get(one, now) >= ended - SILENT_AGAIN]
        new_names = tuple(sorted(later, key=lambda one: (began.get(one, now), one)))
        if name in dropped:
            message = f"{name} is no longer in the plant file, so it is retired until it is back or reports."
        elif plant.machines or new_names or ended < now - SILENT_FOR_GOOD:
            message = f"{name} is not in the plant file and has stopped reporting, but is still planned for."
        else:
            continue
        yield NameQuestion("machine", name, message, new_names, may_retire=True)


def _about_types(builder: EntryBuilder) -> Iterator[NameQuestion]:
    for name in sorted(retired_by_file(builder.names, "tool_type")):
        pockets = builder.types[name].claimed_pockets
        new_names = tuple(one.name for one in builder.plant.tool_types if pockets & one.claimed_pockets)
        message = (
            f"The tool type {name} is no longer in the plant file, so it is retired until it is back. "
            "Any mounted tools of it are still watched."
        )
        yield NameQuestion("tool_type", name, message, new_names, may_retire=True, may_reinstate=True)


def question_in_words(question: NameQuestion) -> str:
    """With the commands that settle it."""
    subject = f'PLANT {"machine" if question.scope == "machine" else "type"} "{question.name}"'
    new_name = f'"{question.new_names[0]}"' if len(question.new_names) == 1 else "NEW_NAME"
    remedies = (
        question.may_retire
        and f"If it has a new name, run `toolwear register rename {subject} {new_name}` to keep its history. "
        f"If it is gone, run `toolwear register retire {subject}`.",
        question.may_reinstate and f"To use it again, run `toolwear register reinstate {subject}`.",
    )
    return " ".join(sentence for sentence in (question.message, *remedies) if sentence)
