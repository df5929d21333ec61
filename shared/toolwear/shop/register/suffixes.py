"""Keeping a tool's life and type when the controller names pocket 16 as 16 A."""

from datetime import UTC, datetime

from toolwear.core.register import PLANNER, RegisterEntry, plain_pocket, without_suffix
from toolwear.store import register as store
from toolwear.store.database import Connection
from toolwear.store.pockets import has_cut_beside_suffixes


def move_into(connection: Connection, machine: str, pocket: str, time: datetime) -> RegisterEntry | None:
    """For a pocket that is new: the move of the tool that was known without the suffix, or as it was typed.

    A number that has cut beside suffixes is a tool of its own, and a move that was undone is not made again.
    """
    plain = plain_pocket(pocket)
    if without_suffix(plain) == plain or store.lives_in_pocket(connection, machine, pocket, 1):
        return None
    for known in (plain, without_suffix(pocket)):
        if (
            store.life_at(connection, machine, known, time)
            and not has_cut_beside_suffixes(connection, machine, known)
            and not _moves_from(connection, machine, known)
        ):
            return RegisterEntry(
                kind="move",
                time=time,
                author=PLANNER,
                recorded_at=datetime.now(UTC),
                machine=machine,
                pocket=known,
                to_machine=machine,
                to_pocket=pocket,
                note=f"The controller calls this tool {pocket}.",
            )
    return None


def type_before_suffix(connection: Connection, machine: str, pocket: str) -> str | None:
    """16 B was counted together with 16 A, as pocket 16, so it had that tool's type."""
    number = without_suffix(pocket)
    moves = _moves_from(connection, machine, number) if number != pocket else []
    lives = store.read_lives(connection, [move.life_id for move in moves if move.life_id])
    return next((life.tool_type for life in lives.values()), None)


def _moves_from(connection: Connection, machine: str, pocket: str) -> list[RegisterEntry]:
    moves = store.list_entries(connection, machine, kinds=["move"], limit=None)
    return [move for move in moves if move.author == PLANNER and move.pocket == pocket]
