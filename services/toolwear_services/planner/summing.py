"""Summing the windows and events that have arrived into segments."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from toolwear.core.register import SPINDLE
from toolwear.core.vocabulary import STREAMS
from toolwear.life.segments import channel_of, summarise
from toolwear.messages.records import MachineEvent, WindowHeader
from toolwear.shop.register import log
from toolwear.store import segments as store
from toolwear.store import stream
from toolwear.store.database import Connection, Database
from toolwear.store.programs import note_cutting
from toolwear.store.register import REGISTER_LOCK, mountings_since
from toolwear.store.segments import StoredSegment
from toolwear.store.stream import NO_SEGMENT, Arrival, StoredWindow
from toolwear.store.tool_states import request_updates
from toolwear_services.planner.clocks import Changes, note_capture, reconcile_clocks

ARRIVALS_AT_ONCE = 60  # of one machine, in one transaction, which others have to wait for
LEFT_OPEN = timedelta(minutes=2)  # after which a segment is summed from its windows alone
_NEAR = timedelta(minutes=5)

Key = tuple[str, int]  # a capture and a segment's number


def machines_with_arrivals(database: Database, now: datetime) -> list[str]:
    with database.read() as connection:
        return store.machines_with_arrivals(connection, now - LEFT_OPEN)


def sum_arrivals(database: Database, machine: str, now: datetime) -> tuple[int, bool]:
    """Takes the machine's oldest arrivals. Returns how many segments it stored, and whether more wait."""
    with database.write(lock=REGISTER_LOCK) as connection:
        arrivals = store.ready_arrivals(connection, machine, now - LEFT_OPEN, ARRIVALS_AT_ONCE)
        stored = _stored_segments(connection, machine, arrivals)
        events, windows = _raw_rows(connection, machine, arrivals, stored.values())
        closing = {(event.capture_id, event.stretch): event for event in events if event.kind == "stretch"}
        segments = []
        for arrival in arrivals:
            key = arrival.capture_id, arrival.stretch
            if key in closing or key in windows:
                segment = _segment(arrival, closing.get(key), windows.get(key, ()), stored.get(key))
                segments += [segment] if segment != stored.get(key) else []
        store.save_segments(connection, segments)
        note_cutting(connection, machine, {s.program: s.time for s in sorted(segments, key=lambda s: s.time)})

        changes = Changes()
        for segment in segments:
            changes.add(stored.get((segment.capture_id, segment.stretch), segment))
            changes.add(segment)
        for event in {event.capture_id: event for event in reversed(events)}.values():
            note_capture(connection, event, changes)
        reconcile_clocks(connection, machine, changes)
        replaced = [(e.time, e.context.tool or SPINDLE) for e in events if e.kind == "replacement"]
        log.record_replacements(connection, machine, replaced)
        _request_life_updates(connection, machine, changes)
        stream.clear_arrivals(connection, arrivals)
    return len(segments), len(arrivals) == ARRIVALS_AT_ONCE


def _stored_segments(
    connection: Connection, machine: str, arrivals: Sequence[Arrival]
) -> dict[Key, StoredSegment]:
    by_capture: defaultdict[str, list[int]] = defaultdict(list)
    for arrival in arrivals:
        by_capture[arrival.capture_id].append(arrival.stretch)
    return {
        (capture_id, segment.stretch): segment
        for capture_id, numbers in by_capture.items()
        for segment in store.read_segments(connection, machine, capture_id, numbers)
    }


def _raw_rows(
    connection: Connection, machine: str, arrivals: Sequence[Arrival], stored: Iterable[StoredSegment]
) -> tuple[list[MachineEvent], dict[Key, list[StoredWindow]]]:
    """The events and windows of those segments, old and new, and the events of no segment."""
    of_segments = [(segment.raw_earliest, segment.raw_latest) for segment in stored]
    of_segments += [(a.earliest, a.latest) for a in arrivals if a.stretch != NO_SEGMENT]
    spans = _joined([*of_segments, *((a.earliest, a.latest) for a in arrivals if a.stretch == NO_SEGMENT)])
    events = [event for span in spans for event in stream.events_between(connection, machine, *span)]
    windows: defaultdict[Key, list[StoredWindow]] = defaultdict(list)
    for span in _joined(of_segments):
        for window in stream.windows_between(connection, machine, *span):
            windows[window.header.capture_id, window.header.stretch].append(window)
    return events, windows


def _joined(spans: Iterable[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    joined: list[tuple[datetime, datetime]] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= _NEAR:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _segment(
    arrival: Arrival, event: MachineEvent | None, windows: Sequence[StoredWindow], old: StoredSegment | None
) -> StoredSegment:
    seen = {name: [w.window_values for w in windows if w.header.stream == name] for name in STREAMS}
    source: MachineEvent | WindowHeader
    if event:
        source, time, end_time = event, event.stretch_time or event.time, event.time
        began_s = event.cutting_clock_s if event.stretch_clock_s is None else event.stretch_clock_s
        cutting_s = max(event.cutting_clock_s - began_s, 0.0)
    else:
        source, time = windows[0].header, windows[0].header.time
        end_time = max(w.header.time + timedelta(seconds=w.header.duration_s) for w in windows)
        cutting_s = max(sum(values.cutting_s for values in one) for one in seen.values())
    context = source.context
    new = StoredSegment(
        machine=arrival.machine,
        capture_id=arrival.capture_id,
        stretch=arrival.stretch,
        pocket=context.tool or SPINDLE,
        program=context.program,
        operation=context.operation,
        time=time,
        end_time=end_time,
        cutting_min=cutting_s / 60,
        unseen_min=old.unseen_min if old else 0.0,
        tool_clock_s=event.tool_clock_s if event else None,
        part_count=event.part_count if event else None,
        summary=summarise([window.window_values for window in windows], cutting_s / 60, context),
        sensor_windows=len(seen["sensors"]),
        sound_windows=len(seen["sound"]),
        sound_channels=tuple(sorted({channel_of(name) for one in seen["sound"] for name in one.values})),
        raw_earliest=min(arrival.earliest, old.raw_earliest) if old else arrival.earliest,
        raw_latest=max(arrival.latest, old.raw_latest) if old else arrival.latest,
        simulated=source.simulated,
    )
    return _no_worse_than(old, new) if old else new


def _no_worse_than(old: StoredSegment, new: StoredSegment) -> StoredSegment:
    """Raw rows expire. What a segment has summed from them stays."""
    if new.tool_clock_s is None and old.tool_clock_s is not None:
        return old
    if new.sensor_windows >= old.sensor_windows and new.sound_windows >= old.sound_windows:
        return new
    if new.tool_clock_s is None:
        return old
    summary = replace(old.summary, cutting_min=new.cutting_min)
    counts = {"sensor_windows": old.sensor_windows, "sound_windows": old.sound_windows}
    return replace(new, summary=summary, sound_channels=old.sound_channels, **counts)


def _request_life_updates(connection: Connection, machine: str, changes: Changes) -> None:
    since_by_pocket = changes.by_pocket()
    if not since_by_pocket:
        return
    earliest = min(since_by_pocket.values())
    log.discover(connection, [machine], earliest)
    requests: dict[int, datetime] = {}
    for mounting in mountings_since(connection, [machine], earliest):
        since = since_by_pocket.get(mounting.pocket)
        if since and (mounting.until is None or mounting.until > since):
            requests[mounting.life_id] = min(since, requests.get(mounting.life_id, since))
    request_updates(connection, requests)
