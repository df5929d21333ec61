"""Shows whether the figures on the other dashboards are current and complete."""

from grafana_foundation_sdk.builders import stat, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import GraphDrawStyle

from toolwear_services.dashboards.frame import frame
from toolwear_services.dashboards.panels import AGO, AMBER, BLUE, PROSE, SHARE, coloured, figure, graph, rows
from toolwear_services.dashboards.queries import OF_MACHINES

_SET_ASIDE = f"dashboards.set_aside WHERE ({OF_MACHINES} OR stray) AND $__timeFilter(time)"
_FAULTS_FIRST = "ORDER BY state = 'OK', state = 'Quiet'"


def stage(name: str) -> stat.Panel:
    about = "Silent means that it has stopped reporting. Behind means that it is working on old data."
    title = "Planner service" if name == "Planner" else name
    return figure(title, about, f"SELECT state FROM dashboards.stages WHERE stage = '{name}'")


def pipeline() -> Dashboard:
    return frame(
        "pipeline",
        "Delays, lost data and faults between the sensors and the schedule.",
        stage("Gateways and agents"),
        stage("Planner"),
        figure(
            "Lag",
            "Messages waiting in Kafka at the agents' last check. Unknown if no agent has read recently.",
            "SELECT sum(lag_messages) FROM dashboards.partitions HAVING bool_or(fresh)",
        ),
        figure(
            "Expired unread",
            "Messages that Kafka deleted before any agent read them, since the first start.",
            "SELECT sum(expired_messages) FROM dashboards.partitions",
            "red",
        ),
        figure(
            "Dropped by spools",
            "Messages that were dropped because a spool was full, since the spool was created.",
            f"SELECT sum(dropped_messages) FROM dashboards.gateways WHERE {OF_MACHINES}",
            "red",
        ),
        figure(
            "Set aside",
            "Messages in the time range that could not be used.",
            f"SELECT count(*) FROM {_SET_ASIDE}",
            AMBER,
        ),
        _traffic(
            "Windows stored",
            "Windows stored per minute, by time of arrival.",
            "sum(windows) * 60 / extract(epoch FROM interval '$__interval') AS \"Windows\"",
            {"Windows": BLUE},
        ),
        _traffic(
            "Latency",
            "The time from a window's last sample until it is stored in the database.",
            'max(latency_max_s) AS "Longest", sum(latency_sum_s) / sum(windows) AS "Mean"',
            {"Longest": AMBER, "Mean": BLUE},
        )
        .unit("s")
        .draw_style(GraphDrawStyle.POINTS),
        rows(
            "Sensors",
            "Each gateway's sources, and the channels that were left out of a machine's latest segment.",
            f"""SELECT state AS "State", machine AS "Machine", name AS "Source", problem AS "Problem"
                FROM dashboards.sensors WHERE {OF_MACHINES} {_FAULTS_FIRST}, machine, name""",
        ).span(12),
        rows(
            "Spools",
            "The data that each gateway had yet to send at its last report. Behind means over 10% full.",
            f"""SELECT state AS "State", machine AS "Machine", spool_bytes AS "Waiting",
                spool_share AS "Full", dropped_messages AS "Dropped", heard_at AS "Last report"
                FROM dashboards.gateways WHERE {OF_MACHINES} {_FAULTS_FIRST}, spool_share DESC, machine""",
            {"Waiting": {"unit": "bytes"}, "Full": SHARE, "Last report": AGO},
        ).span(12),
        rows(
            "Kafka partitions",
            "For the whole plant. Quiet means no recent reads. Behind means over 1,000 messages are waiting.",
            f"""SELECT state AS "State", topic AS "Topic", partition AS "Partition", lag_messages AS "Lag",
                expired_messages AS "Expired unread", agent AS "Agent", read_at AS "Last read"
                FROM dashboards.partitions {_FAULTS_FIRST}, lag_messages DESC, topic, partition""",
            {"Last read": AGO},
        ).span(12),
        rows(
            "Set-aside messages",
            "The latest 200 causes. Messages that name no known machine are always shown.",
            f"""SELECT max(time) AS "Latest", count(*) AS "Messages", machine AS "Machine", topic AS "Topic",
                reason AS "Reason" FROM {_SET_ASIDE} GROUP BY 3, 4, 5 ORDER BY 1 DESC LIMIT 200""",
            {"Latest": AGO, "Reason": PROSE},
        ).span(12),
        rows(
            "Model versions",
            "Based on each machine's latest 50 inferences. Refused means that the model does not fit the "
            "machine. Uncertain means that the signals differ from its training data.",
            f"""SELECT state AS "State", machine AS "Machine", name AS "Model", version AS "Version",
                role AS "Role", simulated AS "Trained on simulation", tools AS "Tools using it",
                read_at AS "Last used" FROM dashboards.models WHERE {OF_MACHINES}
                {_FAULTS_FIRST}, machine, name""",
            {"Last used": AGO},
        ),
    ).time("now-6h", "now")


def _traffic(title: str, about: str, columns: str, colours: dict[str, str]) -> timeseries.Panel:
    """A step with no rows is filled with null, so that no line is drawn across a gap."""
    sql = f"""SELECT $__timeGroupAlias(time, $__interval, NULL), {columns} FROM dashboards.throughput
              WHERE {OF_MACHINES} AND $__timeFilter(time) GROUP BY 1 ORDER BY 1"""
    return graph(title, about, sql, styles={name: coloured(colour) for name, colour in colours.items()}).min(
        0
    )
