"""What the four dashboards share: their links and their variables."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

from toolwear_services.dashboards.panels import HIDDEN, Style
from toolwear_services.dashboards.queries import DATA_SOURCE, UID, one_line

_TITLES = {
    "fleet": "Fleet",
    "tool": "Machine and tool",
    "schedule": "Schedule",
    "pipeline": "Pipeline health",
}
_MACHINES = "SELECT machine AS __text, key AS __value FROM dashboards.machines ORDER BY machine"


def frame(name: str, about: str, *panels: Builder[model.Panel], several: bool = True) -> dashboard.Dashboard:
    """`several`: whether it shows any number of machines, or one."""
    board = dashboard.Dashboard(_TITLES[name]).uid(f"{UID}-{name}").description(about).tags([UID]).readonly()
    board.refresh("30s").time("now-24h", "now").tooltip(model.DashboardCursorSync.CROSSHAIR)
    for other, title in _TITLES.items():
        if other != name:
            link = dashboard.DashboardLink(title).type(model.DashboardLinkType.LINK).icon("dashboard")
            # Grafana would put "All", or several machines, even into a variable that takes one.
            board.link(link.url(f"/d/{UID}-{other}").include_vars(other != "tool"))
    machine = variable("machine", _MACHINES)
    if several:
        machine.multi(True).include_all(True).current(model.VariableOption(True, ["All"], ["$__all"]))
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        board.with_panel(panel)
    return board.with_variable(machine)


def variable(name: str, sql: str) -> dashboard.QueryVariable:
    # A change of range includes each refresh, so that "All" on a wall screen takes in a new machine.
    query = dashboard.QueryVariable(name).refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return (
        query.label(name.capitalize()).datasource(DATA_SOURCE).query(one_line(sql)).allow_custom_value(False)
    )


def link_to_tool(column: str) -> dict[str, Style]:
    """For a table that also selects machine_key and pocket_key."""
    choice = "var-machine=${__data.fields.machine_key}&var-tool=${__data.fields.pocket_key}"
    link = {"title": _TITLES["tool"], "url": f"/d/{UID}-tool?{choice}"}
    return {column: {"links": [link]}, "machine_key": HIDDEN, "pocket_key": HIDDEN}
