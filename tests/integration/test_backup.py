"""Backups made and restored as docs/administration/backup.md says."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from sqlalchemy import text

from tests.support.messages import count, rows
from tests.support.plants import write_plant
from tests.support.shop import Shop
from tests.support.snapshots import snapshot
from toolwear.core.errors import ToolwearError
from toolwear.store.database import Database
from toolwear.store.roles import ensure_roles
from toolwear_services.cli import main


def used_shop(database):
    shop = Shop(database)
    shop.cycle(shop.feed.event("replacement") + shop.feed.cuts([100, 110, 120]))
    return shop


def goes_on_counting(shop, restored):
    again = Shop(restored)
    again.cycle(shop.feed.cuts([130]), datetime.now(UTC))
    again.register.measure("mill", "1", 90, confirmed=True)
    return again.tool().condition.cutting_min == pytest.approx(4)


@pytest.fixture
def toolwear(tmp_path):
    plant_file = write_plant(tmp_path, data_folder=".")
    return lambda command, file: CliRunner().invoke(
        main, [command, str(plant_file), str(file)], catch_exceptions=False
    )


def test_a_damaged_embedded_database_is_restored(tmp_path, sqlite_database, toolwear):
    shop, file, backup = used_shop(sqlite_database), tmp_path / "toolwear.db", tmp_path / "backup.db"
    assert toolwear("backup", backup).exit_code == 0
    assert "exists" in toolwear("backup", backup).output
    assert "in use" in toolwear("restore", backup).output
    before = snapshot(sqlite_database)
    shop.register.measure("mill", "1", 250, confirmed=True)
    journal = shutil.copy(f"{file}-wal", tmp_path / "journal")
    sqlite_database.close()
    shutil.copy(journal, f"{file}-wal")  # as a killed process leaves it
    file.write_bytes(b"damaged" * 1000)
    assert toolwear("restore", backup).exit_code == 0
    assert snapshot(sqlite_database) == before
    assert goes_on_counting(shop, sqlite_database)
    assert len(list(tmp_path.glob("replaced-*/toolwear.db"))) == 1


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_backup_that_is_cut_short_replaces_nothing(kept, tmp_path, sqlite_database, toolwear):
    used_shop(sqlite_database)
    toolwear("backup", backup := tmp_path / "backup.db")
    sqlite_database.close()
    backup.write_bytes(backup.read_bytes()[:kept])
    assert "damaged" in toolwear("restore", backup).output
    assert count(sqlite_database, "segments") == 3


def test_timescale_is_restored_with_its_hypertables_and_roles(
    timescale_server, timescale_url, timescale_database
):
    server, shop = timescale_server, used_shop(timescale_database)
    dump = server.run("pg_dump", timescale_url.rpartition("/")[2], "--format=custom", "--no-privileges")

    name = server.create_database()
    server.run("psql", name, "-c", "CREATE EXTENSION timescaledb", "-c", "SELECT timescaledb_pre_restore()")
    server.run("pg_restore", name, "--exit-on-error", stdin=dump)
    server.run("psql", name, "-c", "SELECT timescaledb_post_restore()")
    with closing(Database(server.url(name))) as restored:
        restored.migrate()
        with restored.write() as connection:
            ensure_roles(connection, {"agent": "for this test"})
        assert snapshot(restored) == snapshot(timescale_database)
        assert ("windows",) in rows(restored, "SELECT hypertable_name FROM timescaledb_information.chunks")
        assert goes_on_counting(shop, restored)
        with pytest.raises(ToolwearError, match="lacks a right"), restored.write() as connection:
            connection.execute(
                text("SET LOCAL ROLE toolwear_agent; SELECT drop_raw_chunks('windows', now())")
            )
