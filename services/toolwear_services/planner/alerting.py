"""Gathering the inputs of the alert rules."""

from collections.abc import Iterable
from datetime import datetime

from toolwear.core.register import label_of
from toolwear.life.condition import ToolCondition
from toolwear.life.records import SOUND_ONLY
from toolwear.plant.file import Plant
from toolwear.shop.alerts.records import RECENT_SEGMENTS, MachineAlertInputs, RecentSegment, ToolAlertInputs
from toolwear.shop.alerts.review import review_alerts
from toolwear.shop.register.reports import basis_in_words
from toolwear.store.alerts import ALERTS_LOCK
from toolwear.store.database import Connection, Database
from toolwear.store.register import mounted_life_ids
from toolwear.store.stream import latest_events
from toolwear.store.tool_states import RecentPoint, recent_points
from toolwear_services.planner.updating import UpdatedLife


def review(plant: Plant, database: Database, updated: Iterable[UpdatedLife], now: datetime) -> None:
    with database.read() as connection:
        tools = [_tool_inputs(connection, one) for one in updated if one.life.mounted and one.has_new_data]
        machines = {machine.name: MachineAlertInputs(machine.name, None) for machine in plant.machines}
        for name, status in latest_events(connection).items():
            if name in machines or not plant.machines:
                machines[name] = MachineAlertInputs(
                    name, status.time, status.health.sources if status.health else {}
                )
    with database.write(lock=ALERTS_LOCK) as connection:
        mounted = {str(life_id) for life_id in mounted_life_ids(connection)}
        tools = [tool for tool in tools if tool.key in mounted]
        review_alerts(connection, plant, now, tools, list(machines.values()), mounted)


def _tool_inputs(connection: Connection, updated: UpdatedLife) -> ToolAlertInputs:
    life, condition, measurement = updated.life, updated.condition, updated.state.gauge
    low_um, limit_um = condition.wear_low_um, condition.wear_limit_um
    points = recent_points(connection, life.id, RECENT_SEGMENTS)
    return ToolAlertInputs(
        key=str(life.id),
        label=label_of(life.pocket),
        machine=life.machine,
        recent=[
            RecentSegment(point.end_time, point.summary, _share_used(point, condition), point.chip)
            for point in points
        ],
        basis=basis_in_words(condition),
        by_counter=condition.wear_um is None and bool(condition.remaining_high_min),
        least_used=low_um / limit_um if low_um is not None and limit_um else None,
        sound_only=SOUND_ONLY in condition.flags,
        measured=(measurement.time, measurement.wear_um / limit_um) if measurement and limit_um else None,
        rebaselined_at=updated.state.rebaselined_at,
    )


def _share_used(point: RecentPoint, condition: ToolCondition) -> float | None:
    if point.wear_um is not None and condition.wear_limit_um:
        return point.wear_um / condition.wear_limit_um
    if condition.life_used is None or not condition.cutting_min:
        return None
    return condition.life_used * point.cutting_min / condition.cutting_min
