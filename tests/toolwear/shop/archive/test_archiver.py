import threading
from collections import namedtuple
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pydantic import ValidationError

from tests.support.messages import count, window
from tests.support.waiting import wait_until
from toolwear.messages.codec import decode
from toolwear.plant.file import Plant
from toolwear.plant.machines import GatewaySettings
from toolwear.shop.archive import archiver, files
from toolwear.shop.archive.archiver import Archiver
from toolwear.shop.archive.files import Archive
from toolwear.shop.live_models import LiveModels
from toolwear.store.database import Database
from toolwear_services.agents.processing import Processor
from toolwear_services.gateway.packing import Packer


def plant_with(folder, **archive):
    return Plant.model_validate({"data_folder": folder, "archive": archive})


def archived(plant, database, *batches):
    one = Archiver(plant, database)
    for batch in batches:
        one.offer(batch)
    one.close()
    return Archive(plant).contents()


def sound(age, segment=0):
    return window(stream="sound", time=datetime.now(UTC) - age, stretch=segment)


@pytest.mark.parametrize("address", [None, "memory://{}"])
def test_each_segment_keeps_its_first_whole_window_exactly(sqlite_database, tmp_path, address):
    plant = plant_with(tmp_path, address=address and address.format(tmp_path.name))
    windows = [window(0, cutting_share=0.3), window(1, flags=("gap",)), *map(window, range(2, 30))]
    kept = [Archive(plant).read(one) for one in archived(plant, sqlite_database, windows)]
    assert [one.header for one in kept] == [windows[number].header for number in (2, 10, 20)]
    assert np.array_equal(kept[0].channels[0].samples, windows[2].channels[0].samples)


def test_a_replay_from_the_middle_of_a_segment_archives_nothing_twice(sqlite_database, tmp_path):
    plant, windows = plant_with(tmp_path), [window(number) for number in range(30)]
    first = archived(plant, sqlite_database, windows[:7], windows[7:])
    assert archived(plant, sqlite_database, windows[15:], windows) == first


def test_a_gateway_that_sends_features_still_gives_a_sample(sqlite_database, tmp_path):
    packer = Packer(GatewaySettings(send="features", samples_every=15))
    messages = [decode(envelope.payload) for envelope in packer.pack(map(window, range(40)))]
    assert [one.time.second for one in archived(plant_with(tmp_path), sqlite_database, messages)] == [
        0,
        15,
        30,
    ]


def test_the_budget_holds_and_other_files_are_left_alone(sqlite_database, tmp_path):
    plant = plant_with(tmp_path, budget_gb=2e-4)
    notes = tmp_path / "archive/v1/sensors/mill/notes.tw"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    contents = archived(plant, sqlite_database, [window(number * 10) for number in range(50)])
    assert 150_000 < sum(one.size_bytes for one in contents) <= 200_000
    assert notes.exists()


def test_sound_goes_in_time_with_nothing_arriving_and_no_database(sqlite_database, tmp_path, monkeypatch):
    plant = plant_with(tmp_path, sound_days=1)
    windows = [sound(timedelta(days=2)), sound(timedelta(hours=1), 1), window()]
    assert [one.stream for one in archived(plant, sqlite_database, windows)] == ["sensors", "sound"]
    monkeypatch.setattr(archiver, "TIDY_EVERY_S", 0.05)
    idle = Archiver(plant, Database(f"sqlite:///{tmp_path / 'empty.db'}"))
    Archive(plant).add(sound(timedelta(days=1, seconds=-1), 2))
    wait_until(lambda: len(Archive(plant).contents()) == 2, 30)
    idle.close()


@pytest.mark.parametrize("trouble", ["a file in the way", "a full disk", "an unknown protocol", "no answer"])
def test_a_failing_archive_costs_no_stored_window(sqlite_database, tmp_path, monkeypatch, caplog, trouble):
    address, answered = None, threading.Event()
    if trouble == "a file in the way":
        (tmp_path / "archive").write_text("")
    elif trouble == "a full disk":
        monkeypatch.setattr(files.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**6))
    elif trouble == "an unknown protocol":
        address = "nonesuch://archive"
    else:
        address = f"memory://{tmp_path.name}"
        monkeypatch.setattr(MemoryFileSystem, "pipe_file", lambda *_: answered.wait())
        monkeypatch.setattr(archiver, "MOST_WAITING_BYTES", 15_000)
    one = Archiver(plant_with(tmp_path, address=address), sqlite_database)
    processor = Processor(sqlite_database, LiveModels(sqlite_database), archiver=one)
    processor.process([window(number * 10) for number in range(6)])
    assert count(sqlite_database, "windows") == 6
    answered.set()
    one.close()
    assert caplog.text.count("Wear estimates are not affected") == 1


def test_a_password_in_the_address_is_refused(tmp_path):
    with pytest.raises(ValidationError, match="belongs in the environment"):
        plant_with(tmp_path, address="memory://ann:secret@archive")
