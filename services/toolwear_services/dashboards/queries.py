"""The data source, and queries to it."""

from dataclasses import dataclass
from typing import Any, Literal

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

UID = "toolwear"  # of the data source, and the name of the folder
DATA_SOURCE = DataSourceRef(type_val="grafana-postgresql-datasource", uid=UID)
PASSWORD_VARIABLE = "TOOLWEAR_GRAFANA_DATABASE_PASSWORD"

MACHINE_KEYS = "ARRAY[${machine:sqlstring}]::text[]"
POCKET_KEYS = "ARRAY[${tool:sqlstring}]::text[]"
OF_MACHINES = f"machine = ANY(dashboards.names({MACHINE_KEYS}))"
# An address can give any variable several values. The first counts, as it does in dashboards.history.
OF_MACHINE = f"machine = (dashboards.names({MACHINE_KEYS}))[1]"
OF_TOOL = f"{OF_MACHINE} AND pocket = (dashboards.names({POCKET_KEYS}))[1]"
_ASKED = "SELECT machine_key, pocket_key FROM dashboards.changes WHERE check_first AND earlier_changes = 0"


def tool_state(check_first: str = f"(machine_key, pocket_key) IN ({_ASKED})") -> str:
    """The column State, in the console's words for a change that begins with a check."""
    word = f"""CASE WHEN state = 'Change now' AND {check_first} THEN 'Check now'
        WHEN state = 'Due' AND {check_first} THEN 'Check' ELSE state END"""
    return f'{word} AS "State"'


@dataclass(frozen=True)
class Sql(Builder[Dataquery]):
    """The SDK has no builder for PostgreSQL."""

    text: str
    shape: Literal["table", "time_series"] = "table"
    ref_id: str = "A"

    def build(self) -> Dataquery:
        query = {"rawSql": one_line(self.text), "format": self.shape, "editorMode": "code", "rawQuery": True}
        return UnknownDataquery({"refId": self.ref_id, "datasource": DATA_SOURCE, **query})


def one_line(sql: str) -> str:
    return " ".join(sql.split())


def data_source(address: str, database: str, password: str, ssl_mode: str) -> dict[str, Any]:
    """As both a provisioning file and the HTTP API take it."""
    return {
        "name": UID,
        "uid": UID,
        "type": DATA_SOURCE.type_val,
        "access": "proxy",
        "url": address,
        "user": "toolwear_grafana",
        # Panels read the database's name here; only the connection test reads a top-level one.
        "jsonData": {
            "database": database,
            "sslmode": ssl_mode,
            "postgresVersion": 1500,
            "timescaledb": True,
            "timeInterval": "1m",
            "maxOpenConns": 10,
        },
        "secureJsonData": {"password": password},
    }
