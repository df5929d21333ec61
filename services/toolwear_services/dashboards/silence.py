"""The alert for a pipeline that has stopped reporting. A stopped planner service cannot raise it."""

from grafana_foundation_sdk.builders import alerting, expr
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from toolwear_services.dashboards.queries import UID, Sql

INTERVAL_S = 60


def silence_rule() -> alerting.Rule:
    """Fires for each stage that is silent, and also when the query fails or gives nothing."""
    stages = Sql("SELECT stage, (state = 'Silent')::int AS silent FROM dashboards.stages")
    above_zero = expr.ExprTypeThresholdConditionsEvaluator().type("gt").params([0])
    silent = expr.TypeThreshold().ref_id("B").expression("A")
    silent.conditions([expr.ExprTypeThresholdConditions().evaluator(above_zero)])
    summary = "No new data is reaching toolwear's schedule. The label `stage` names the part that stopped."
    return (
        alerting.Rule("toolwear's pipeline is silent")
        .uid(f"{UID}-silent")
        .folder_uid(UID)
        .rule_group(UID)
        .with_query(alerting.Query("A").datasource_uid(UID).model(stages).relative_time_range(_last(600)))
        .with_query(
            alerting.Query("B").datasource_uid("__expr__").model(silent).relative_time_range(_last(0))
        )
        .condition("B")
        .for_val("2m")
        .no_data_state("Alerting")
        .exec_err_state("Alerting")
        .annotations({"summary": summary})
    )


def _last(seconds: int) -> RelativeTimeRange:
    return RelativeTimeRange(from_val=seconds, to=0)
