"""The data folder, the broker and the database."""

import os
import shutil
from collections.abc import Iterator

from toolwear.core.errors import ToolwearError
from toolwear.plant.file import Plant
from toolwear_services.cli.doctor.findings import Finding, clock_findings


def folder_findings(plant: Plant, machines: int) -> Iterator[Finding]:
    folder = plant.data_folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield Finding(
            "problem", "data folder", f"Cannot write in {nearest}. Correct its permissions, or `data_folder`."
        )
        return
    free_gb, spools_gb = shutil.disk_usage(nearest).free / 1e9, machines * plant.gateway.spool_cap_mb / 1000
    room = f"{folder} has {free_gb:,.1f} GB free, and the spools may take {spools_gb:,.1f} GB."
    if free_gb < spools_gb:
        yield Finding("warning", "data folder", f"{room} Free some space, or lower gateway.spool_cap_mb.")
    else:
        yield Finding("ok", "data folder", room)


def broker_findings(plant: Plant) -> Iterator[Finding]:
    if "kafka" not in plant.model_fields_set and "TOOLWEAR_KAFKA_BROKERS" not in os.environ:
        yield Finding("ok", "Kafka", "No broker is set, and `toolwear run` needs none.")
        return
    from toolwear.messages.kafka import admin_client
    from toolwear.messages.records import TOPICS

    try:
        with admin_client(plant.kafka) as admin:
            missing = sorted(set(map(plant.kafka.topic, TOPICS)) - set(admin.list_topics()))
    except ToolwearError as error:
        yield Finding("problem", "Kafka", f"{error} Check [kafka], the firewall, and that the broker runs.")
        return
    topics = f"The first service will create {', '.join(missing)}." if missing else "Its topics are there."
    yield Finding("ok", "Kafka", f"{', '.join(plant.kafka.brokers)} answers. {topics}")


def database_findings(plant: Plant) -> Iterator[Finding]:
    from toolwear.store.checks import database_status

    try:
        status = database_status(plant.database_url)
    except ToolwearError as error:
        remedy = "Check TOOLWEAR_DATABASE_URL or `data_folder`, and that the server runs."
        yield Finding("problem", "database", f"{str(error).rstrip('.')}. {remedy}")
        return
    if status.lacks_timescale:
        yield Finding("problem", "database", f"{status.where} lacks TimescaleDB. Install that extension.")
    else:
        schema = "is up to date" if status.is_current else "will get its tables at the first start"
        yield Finding("ok", "database", f"{status.where} {schema}.")
    yield from clock_findings(
        "database", status.clock_ahead_s, "Machines may look stale, or their messages may be refused."
    )
