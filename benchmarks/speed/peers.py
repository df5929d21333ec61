"""The plain pipeline from Kafka to a row: python -m benchmarks.speed.peers faust|quix PLANT

Both use the product's decoder, which copies nothing, and insert in batches. They store one narrow row a
window, where the product stores its features, its inference and a request for the planner.
"""

import sys
import tempfile
from pathlib import Path

import psycopg2
from psycopg2.extras import Json, execute_values

from benchmarks.speed.plain import PlainPipeline
from toolwear.core.vocabulary import STREAMS
from toolwear.messages.codec import decode
from toolwear.plant.file import Plant, load_plant

_pipeline = PlainPipeline()


def row_of(payload: bytes) -> dict:
    header = (window := decode(payload)).header
    outputs = Json(_pipeline.infer(window))
    return {"time": header.time, "machine": header.machine, "stream": header.stream, "outputs": outputs}


def on_faust(plant: Plant, folder: str) -> None:
    import faust

    app = faust.App(
        f"{plant.kafka.topic_prefix}-faust",
        broker=f"kafka://{plant.kafka.brokers[0]}",
        datadir=folder,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_buffer_maxsize=64,
        stream_recovery_delay=0,
        consumer_max_fetch_size=4 * 2**20,
    )
    connection = psycopg2.connect(plant.database_url)

    @app.agent(app.topic(*map(plant.kafka.topic, STREAMS), key_serializer="raw", value_serializer="raw"))
    async def store(stream: faust.StreamT) -> None:
        async for payloads in stream.take(48, within=0.25):
            rows = [tuple(row_of(payload).values()) for payload in payloads]
            with connection, connection.cursor() as cursor:
                execute_values(cursor, "INSERT INTO plain_rows VALUES %s ON CONFLICT DO NOTHING", rows)

    faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()


def on_quix(plant: Plant, folder: str) -> None:
    from quixstreams import Application
    from quixstreams.sinks.community.postgresql import PostgreSQLSink

    app = Application(
        broker_address=plant.kafka.brokers[0],
        consumer_group=f"{plant.kafka.topic_prefix}-quix",
        auto_offset_reset="earliest",
        commit_interval=1.0,  # the sink writes at each commit; the default, 5 s, would miss the 2 s target
        state_dir=folder,
        loglevel="WARNING",
    )
    login = psycopg2.extensions.parse_dsn(plant.database_url)
    sink = PostgreSQLSink(
        **login,
        table_name="plain_rows",
        schema_auto_update=False,
        include_metadata=False,
        on_conflict_do_nothing=True,
    )
    for stream in STREAMS:
        app.dataframe(app.topic(plant.kafka.topic(stream), value_deserializer="bytes")).apply(row_of).sink(
            sink
        )
    app.run()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"faust": on_faust, "quix": on_quix}[sys.argv[1]](load_plant(Path(sys.argv[2])), scratch)
