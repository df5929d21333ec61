"""Cutting that no segment shows: what the tools' clocks reveal, and what a gateway's outage hides."""

from datetime import datetime, timedelta

from toolwear.core.register import SPINDLE
from toolwear.life.records import Segment
from toolwear.messages.records import MachineEvent
from toolwear.store import segments as store
from toolwear.store.database import Connection
from toolwear.store.register import mountings_since
from toolwear.store.segments import EventClock, StoredSegment
from toolwear.store.stream import NO_SEGMENT
from toolwear.store.tool_states import NEVER, request_updates

SHORTEST_OUTAGE = timedelta(minutes=2)  # heartbeats are at most a minute apart
_ROUNDING_S = 1e-3


class Changes(dict[tuple[str, str], datetime]):
    """For each capture and pocket of one machine, the time from which its segments have changed."""

    def add(self, segment: StoredSegment) -> None:
        key = segment.capture_id, segment.pocket
        self[key] = min(segment.time, self.get(key, segment.time))

    def by_pocket(self) -> dict[str, datetime]:
        return {
            pocket: since for (_, pocket), since in sorted(self.items(), key=lambda i: i[1], reverse=True)
        }


def reconcile_clocks(connection: Connection, machine: str, changes: Changes) -> None:
    """Adds to each closed segment what its tool's clock has gained beyond the segments before it."""
    for (capture_id, pocket), since in changes.items():
        accounted_s = 0.0
        for segment in store.segment_clocks_since(connection, machine, capture_id, pocket, since):
            accounted_s += 60 * segment.cutting_min
            if segment.tool_clock_s is None:
                continue
            unseen_s = segment.tool_clock_s - accounted_s
            unseen_min = unseen_s / 60 if unseen_s > _ROUNDING_S else 0.0
            if segment.time >= since and (unseen_min != segment.unseen_min or segment.stretch < NO_SEGMENT):
                store.set_unseen(connection, machine, capture_id, segment.stretch, unseen_min)
            if unseen_min or segment.stretch > NO_SEGMENT:
                accounted_s = segment.tool_clock_s


def note_capture(connection: Connection, event: MachineEvent, changes: Changes) -> None:
    """For a new capture: counts the last cutting of the one before, and marks the outage between them."""
    machine = event.machine
    if store.is_known_capture(connection, machine, event.capture_id):
        return
    last, first = store.capture_boundary(connection, machine, event.capture_id, event.time)
    if last is None:
        store.add_capture(connection, machine, event.capture_id, first.time, None)
        return
    made_no_part = last.part_count is not None and last.part_count == first.part_count
    outage = first.time - last.time > SHORTEST_OUTAGE and not made_no_part
    store.add_capture(connection, machine, event.capture_id, first.time, last.time if outage else None)
    if outage:
        mounted = mountings_since(connection, [machine], last.time)
        request_updates(connection, {mounting.life_id: NEVER for mounting in mounted})
    if first.time - last.time > SHORTEST_OUTAGE:  # else the two may be running side by side
        _count_final_cutting(connection, machine, last, changes)


def _count_final_cutting(connection: Connection, machine: str, last: EventClock, changes: Changes) -> None:
    """Takes lost cutting from each tool's last event, as the capture has no later segment to show it."""
    clocks = store.final_clocks(connection, machine, last)
    remainders = [
        StoredSegment(
            machine=machine,
            capture_id=last.capture_id,
            stretch=NO_SEGMENT - number,
            pocket=tool or SPINDLE,
            program="",
            operation="",
            time=time,
            end_time=time,
            cutting_min=0.0,
            tool_clock_s=clock_s,
            summary=Segment(0.0),
            raw_earliest=time,
            raw_latest=time,
            simulated=last.simulated,
        )
        for number, (tool, time, clock_s) in enumerate(clocks, 1)
        if clock_s > 0
    ]
    store.save_segments(connection, remainders)
    for remainder in remainders:
        changes.add(remainder)
