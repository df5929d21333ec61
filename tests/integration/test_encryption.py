import secrets
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from infra.certificates import loopback_certificate
from tests.support.bundles import sensor_dataset
from tests.support.messages import count, rows
from tests.support.plants import write_plant
from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import load_dataset
from toolwear.messages.kafka import client_options, ensure_topics
from toolwear.store.database import Database

PASSWORD = secrets.token_hex(8)


@pytest.fixture
def remote(kafka, kafka_server):
    with closing(KafkaAdminClient(**client_options(kafka))) as admin:
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion("cell", "SCRAM-SHA-512", PASSWORD)])
    login = {"tls": True, "ca_file": kafka_server.ca_file, "username": "cell"}
    return kafka.model_copy(update={"brokers": (f"127.0.0.1:{kafka_server.remote_port}",), **login})


@pytest.fixture
def database_certificate(tmp_path, timescale_server):
    certificate = loopback_certificate(tmp_path)
    lines = ", ".join(f"('{line}')" for line in certificate.with_key.read_text().splitlines())
    for statement in (
        f"COPY (VALUES {lines}) TO PROGRAM 'umask 077; cat > server.pem'",
        "ALTER SYSTEM SET ssl_cert_file = 'server.pem'",
        "ALTER SYSTEM SET ssl_key_file = 'server.pem'",
        "ALTER SYSTEM SET ssl = on",
    ):
        timescale_server.execute(statement)
    timescale_server.stop()
    timescale_server.start()
    yield certificate.public
    timescale_server.execute("ALTER SYSTEM RESET ssl")
    timescale_server.execute("SELECT pg_reload_conf()")


def test_gateway_and_agent_work_over_tls_with_logins(
    tmp_path, remote, database_certificate, timescale_url, timescale_server, timescale_database, spawn
):
    plant_file = write_plant(tmp_path, remote)
    url = f"{timescale_url}?sslmode=verify-full&sslrootcert={database_certificate}"
    env = {"TOOLWEAR_KAFKA_PASSWORD": PASSWORD, "TOOLWEAR_DATABASE_URL": url}
    agent = spawn("agent", plant_file, env=env)
    tool = load_dataset(sensor_dataset()).rows[0].tool
    gateway_log = spawn("replay", sensor_dataset(), plant_file, "--tool", tool, env=env).finish()

    agent.wait_for(lambda: count(timescale_database, "windows"))
    encrypted = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname = current_database()"
    assert rows(timescale_database, f"SELECT bool_and(ssl) FROM {encrypted}") == [(True,)]
    assert all(secret not in gateway_log + agent.log() for secret in (PASSWORD, timescale_server.password))


def test_a_wrong_kafka_password_is_named_and_not_shown(remote, monkeypatch):
    monkeypatch.setenv("TOOLWEAR_KAFKA_PASSWORD", "hunter2")
    with pytest.raises(ToolwearError, match=r"(?i)authentication") as error:
        ensure_topics(remote)
    assert "hunter2" not in str(error.value)


def test_a_broker_with_an_unknown_certificate_is_refused(remote, monkeypatch):
    monkeypatch.setenv("TOOLWEAR_KAFKA_PASSWORD", PASSWORD)
    with pytest.raises(ToolwearError, match=r"(?i)certificate"):
        ensure_topics(remote.model_copy(update={"ca_file": None}))


def test_a_database_with_an_unknown_certificate_is_refused(database_certificate, kafka_server, timescale_url):
    with pytest.raises(ToolwearError, match="certificate"):
        Database(f"{timescale_url}?sslmode=verify-full&sslrootcert={kafka_server.ca_file}").migrate()
