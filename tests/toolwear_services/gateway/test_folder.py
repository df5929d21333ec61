import errno
import json
import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
import soundfile
from click.testing import CliRunner

from tests.support.gateway import (
    CUTTING,
    CollectingSink,
    cutting_s,
    events,
    microphone,
    plant_of,
    running,
    windows,
)
from tests.support.messages import rows
from tests.support.plants import write_plant
from tests.support.waiting import wait_until
from toolwear.core.errors import UnavailableError
from toolwear.plant.file import load_plant
from toolwear_services.cli import main
from toolwear_services.cli.embedded import make_processor, open_database
from toolwear_services.gateway.inputs import Connections, ControllerReport
from toolwear_services.gateway.processed_files import ProcessedFiles, ProcessedPart
from toolwear_services.gateway.sources.folder import WatchedFolder
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import digest, machine_folder
from toolwear_services.planner.service import Planner

ONE_CUT = [(2, 100), (3, 900), (2, 100)]


def folder_source(channel="microphone"):
    channels = [{"name": channel, "modality": "sound"}]
    return {"kind": "folder", "path": "in", "settle_s": 0.1, "channels": channels}


@pytest.fixture
def plant(tmp_path):
    (tmp_path / "in").mkdir()
    return plant_of(tmp_path, {"name": "mill", "tool": "T1", "sources": [folder_source()]})


def record(path, levels, age_s=0.0):
    draft = path.with_suffix(".part")
    soundfile.write(draft, microphone(levels).samples, 2000, format="WAV")
    os.utime(draft, (time.time() - age_s,) * 2)
    draft.replace(path)


def segments(sink):
    return [round(cutting_s([each]), 1) for each in events(sink.messages, "stretch")]


def test_a_file_is_processed_once_and_only_its_cutting_counts(plant, tmp_path):
    sink = CollectingSink()
    record(tmp_path / "in/a.wav", ONE_CUT, age_s=600)
    (tmp_path / "in/notes.docx").write_text("not a recording")
    with running(plant, sink):
        wait_until(lambda: segments(sink) == [3])
    [window] = windows(sink.messages)
    assert (window.header.context.tool, window.header.duration_s) == ("T1", 7)
    assert time.time() - window.header.time.timestamp() == pytest.approx(607, abs=100)
    os.utime(tmp_path / "in/a.wav", (time.time() - 500,) * 2)
    record(tmp_path / "in/b.wav", [(4, 100)], age_s=400)
    record(tmp_path / "in/c.wav", [(4, 900)], age_s=300)
    with running(plant, sink):
        wait_until(lambda: len(segments(sink)) > 1)
    assert segments(sink) == pytest.approx([3, 4], abs=0.25)


def test_a_recording_counts_once_whatever_becomes_of_its_name(plant, tmp_path):
    sink, first = CollectingSink(), tmp_path / "in/a.wav"
    record(first, ONE_CUT, age_s=600)
    with running(plant, sink):
        wait_until(lambda: segments(sink))
        first.rename(tmp_path / "in/a good part.wav")
        record(first, [(4, 900)], age_s=500)
        wait_until(lambda: segments(sink)[-1] == 4)
    (tmp_path / "in/a good part.wav").replace(first)
    shutil.copy2(first, tmp_path / "in/a - Copy.wav")
    record(tmp_path / "in/last.wav", [(5, 900)], age_s=400)
    with running(plant, sink):
        wait_until(lambda: segments(sink)[-1] == 5)
    assert segments(sink) == [3, 4, 5]


def test_recordings_that_differ_only_at_their_ends_both_count(plant, tmp_path):
    sink, copied_s = CollectingSink(), time.time() - 60
    for name, level in (("a", 900), ("b", 800)):
        record(path := tmp_path / f"in/{name}.wav", [(2, 900), (1, level)])
        os.utime(path, (copied_s, copied_s))
    with running(plant, sink):
        wait_until(lambda: segments(sink) == [3, 3])


def test_a_file_that_is_still_growing_is_not_complete(plant, tmp_path):
    folder = WatchedFolder(plant.machines[0].sources[0], ProcessedFiles(tmp_path / "processed.jsonl"))
    with (tmp_path / "in/a.csv").open("wb", buffering=0) as file:
        for _ in range(3):
            file.write(b"1\n")
            assert not folder.complete_files()
            time.sleep(0.11)
    assert [each.name for each in folder.complete_files()] == ["a.csv"]


def test_the_list_of_processed_files_drops_only_files_that_are_long_gone(plant, tmp_path, monkeypatch):
    monkeypatch.setattr("toolwear_services.gateway.processed_files._KEPT_ABSENT_FILES", 2)
    processed = ProcessedFiles(tmp_path / "processed.jsonl")
    for number in range(9):
        processed.record(ProcessedPart(f"{number}.wav", 1, 0.0, True, ended_s=number))
    (tmp_path / "in/0.wav").write_bytes(b"x")
    WatchedFolder(plant.machines[0].sources[0], processed).complete_files()
    kept = ProcessedFiles(tmp_path / "processed.jsonl")
    assert [number for number in range(9) if kept.parts_of(f"{number}.wav")] == [0, 7, 8]


def test_of_a_file_that_grows_after_a_pause_only_the_new_part_is_processed(plant, tmp_path):
    sink = CollectingSink()
    record(tmp_path / "in/a.wav", ONE_CUT, age_s=600)
    with running(plant, sink):
        wait_until(lambda: segments(sink))
        record(tmp_path / "in/a.wav", [*ONE_CUT, (1, 100), (2, 900), (1, 100)], age_s=500)
        wait_until(lambda: len(segments(sink)) > 1)
    assert segments(sink) == [3, 2]


def test_files_that_are_copied_in_together_keep_their_order(plant, tmp_path):
    sink, copied_s = CollectingSink(), time.time() - 60
    for number, seconds in ((8, 2), (9, 9), (10, 4)):
        record(path := tmp_path / f"in/cut{number}.wav", [(seconds, 900)])
        os.utime(path, (copied_s, copied_s))
    with running(plant, sink):
        wait_until(lambda: segments(sink) == [2, 9, 4])
    times = [time for each in events(sink.messages, "stretch") for time in (each.stretch_time, each.time)]
    assert times == sorted(times)


def test_a_kill_in_mid_file_sends_the_same_messages_again(plant, tmp_path):
    first, second = CollectingSink(), CollectingSink()
    record(tmp_path / "in/a.wav", ONE_CUT, age_s=600)
    with running(plant, first):
        wait_until(lambda: segments(first))
    [list_file] = tmp_path.rglob("folder-*.jsonl")
    list_file.write_bytes(list_file.read_bytes()[:-20])
    with running(plant, second):
        wait_until(lambda: segments(second))
    assert events(second.messages, "stretch") == events(first.messages, "stretch")
    assert windows(second.messages)[0].header == windows(first.messages)[0].header


def test_a_damaged_file_and_a_missing_folder_are_shown_and_stop_nothing(plant, tmp_path):
    sink = CollectingSink()
    (tmp_path / "in").rmdir()
    with running(plant, sink):
        wait_until(lambda: "Cannot read the folder" in sink.health().get("folder", ""))
        (tmp_path / "in").mkdir()
        (tmp_path / "in/a.wav").write_bytes(b"RIFF and then nothing")
        wait_until(lambda: "a.wav" in sink.health()["folder"])
        record(tmp_path / "in/b.wav", ONE_CUT, age_s=60)
        wait_until(lambda: segments(sink) == [3] and sink.health()["folder"] == "ok")


def test_a_recording_joins_the_segments_that_the_controller_counted(plant, tmp_path):
    class TwoTools:
        def reports(self, stop):
            began_s = time.time()
            for after_s, values in ((0, CUTTING), (1.5, {"tool": "6"}), (3, {"execution": "stopped"})):
                stop.wait(began_s + after_s - time.time())
                yield ControllerReport(values)
            record(tmp_path / "in/a.wav", [(3, 900)], age_s=time.time() - began_s - 3)
            stop.wait()

    sink = CollectingSink()
    with running(plant, sink, connections={"mill": Connections({}, TwoTools())}):
        wait_until(lambda: len(windows(sink.messages)) == 2)
    counted = [(e.capture_id, e.stretch, e.context.tool) for e in events(sink.messages, "stretch")]
    headers = [each.header for each in windows(sink.messages)]
    assert [(each.capture_id, each.stretch, each.context.tool) for each in headers] == counted
    assert [tool for *_, tool in counted] == ["5", "6"]


def test_a_file_whose_last_messages_met_a_full_disk_is_processed_again(plant, tmp_path, monkeypatch):
    refused, write = [], Spool._write

    def write_no_segment_end(spool, envelope):
        if b"stretch_time" in envelope.payload:
            refused.append(envelope)
            raise OSError(errno.ENOSPC, "No space left on device")
        write(spool, envelope)

    class FullDatabase:
        def deliver(self, envelopes):
            raise UnavailableError("The disk is full.")

    record(tmp_path / "in/a.wav", ONE_CUT, age_s=600)
    with monkeypatch.context() as full:
        full.setattr(Spool, "_write", write_no_segment_end)
        full.setattr("toolwear_services.gateway.service._LAST_DELIVERY_S", 0)
        with running(plant, FullDatabase()):
            wait_until(lambda: refused)
    with running(plant, sink := CollectingSink()):
        wait_until(lambda: segments(sink) == [3], 30)


def test_renaming_the_first_channel_takes_no_file_again(plant, tmp_path):
    record(old := tmp_path / "in/old.wav", ONE_CUT, age_s=900)
    released = {"name": old.name, "size": old.stat().st_size, "modified_s": old.stat().st_mtime, "done": True}
    (state := machine_folder(plant, "mill")).mkdir(parents=True)
    (state / f"folder-{digest('microphone')}.jsonl").write_text(json.dumps(released | {"version": 1}))
    sink = CollectingSink()
    for seconds, channel in ((1, "mic"), (2, "sound"), (4, "microphone")):
        record(tmp_path / f"in/{seconds}.wav", [(seconds, 900)], age_s=600 - 10 * seconds)
        with running(plant_of(tmp_path, {"name": "mill", "sources": [folder_source(channel)]}), sink):
            wait_until(lambda seconds=seconds: seconds in segments(sink))
    assert counted_once_s(sink) == pytest.approx(7)


def counted_once_s(sink):
    """As the database does, it keeps one of the events that have the same key."""
    return cutting_s({(e.capture_id, e.stretch): e for e in events(sink.messages, "stretch")}.values())


def test_a_file_that_grew_after_a_kill_in_mid_file_counts_once(plant, tmp_path):
    sink = CollectingSink()
    record(tmp_path / "in/a.wav", ONE_CUT, age_s=600)
    with running(plant, sink):
        wait_until(lambda: segments(sink))
    [list_file] = tmp_path.rglob("folder-*.jsonl")
    list_file.write_bytes(list_file.read_bytes()[:-20])
    record(tmp_path / "in/a.wav", [*ONE_CUT, (1, 100), (2, 900), (1, 100)], age_s=500)
    with running(plant, sink):
        wait_until(lambda: counted_once_s(sink) > 4)
    assert counted_once_s(sink) == pytest.approx(5)


class Cutting:
    def reports(self, stop):
        yield ControllerReport(CUTTING)
        stop.wait()


def test_a_file_that_was_being_written_during_a_restart_counts_once(plant, tmp_path):
    sink = CollectingSink()
    with running(plant, sink, connections={"mill": Connections({}, Cutting())}):
        wait_until(lambda: any(each.cutting_clock_s for each in events(sink.messages, "heartbeat")))
    [before] = events(sink.messages, "stretch")
    # It began 20 s before the gateway did, so most of it was seen by no controller.
    length_s = 20 + cutting_s([before])
    record(tmp_path / "in/a.wav", [(length_s, 900)], age_s=time.time() - before.time.timestamp())
    with running(plant, sink):
        wait_until(lambda: counted_once_s(sink) > 10)
    assert counted_once_s(sink) == pytest.approx(length_s, abs=0.3)


@pytest.mark.parametrize("has_controller", [False, True])
def test_files_since_a_backup_count_once_after_a_restore(tmp_path, has_controller):
    (tmp_path / "in").mkdir()
    machine = {"name": "mill", "tool": "5", "sources": [folder_source()]}
    plant_file = write_plant(tmp_path, machine=machine, gateway={"heartbeat_s": 0.2})
    plant = load_plant(plant_file)

    def run_until(query, **options):
        """The seconds of cutting that the planner then knows."""
        with closing(open_database(plant)) as database:
            with running(plant, make_processor(plant, database), **options):
                wait_until(lambda: rows(database, query), 30)
            Planner(plant, database).cycle(datetime.now(UTC))
            return 60 * rows(database, "SELECT sum(cutting_min + unseen_min) FROM segments")[0][0]

    def toolwear(command):
        arguments = [command, str(plant_file), str(tmp_path / "backup.db")]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    segment_ends = "SELECT 1 FROM machine_events WHERE kind = 'stretch' LIMIT 1 OFFSET {}".format
    record(tmp_path / "in/a.wav", [(2, 900)], age_s=600)
    assert run_until(segment_ends(0)) == pytest.approx(2)
    toolwear("backup")
    if has_controller:
        cut = "SELECT 1 FROM machine_events WHERE kind = 'heartbeat' AND cutting_clock_s > 0"
        total_s = run_until(cut, connections={"mill": Connections({}, Cutting())})
        record(tmp_path / "in/b.wav", [(1.0, 900)], age_s=time.time() - last_cut_s(plant))
        assert run_until("SELECT 1 FROM windows LIMIT 1 OFFSET 1") == pytest.approx(total_s)
    else:
        record(tmp_path / "in/b.wav", [(3, 900)], age_s=900)  # copied in with its old time
        assert (total_s := run_until(segment_ends(1))) == pytest.approx(5)
    toolwear("restore")
    assert run_until(segment_ends(1)) == pytest.approx(total_s)


def last_cut_s(plant):
    with closing(open_database(plant)) as database:
        [(text,)] = rows(database, "SELECT max(end_time) FROM segments")
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def test_a_file_that_a_fast_clock_dated_delays_no_later_one(tmp_path):
    ended_s = time.time() + 86400
    part = ProcessedPart("a.wav", 1, ended_s, True, "", 0, 7, ended_s - 7, ended_s)
    ProcessedFiles(tmp_path / "list").record(part)
    assert ProcessedFiles(tmp_path / "list").latest_end_s < time.time()
