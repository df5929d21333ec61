import json
import re

import pytest
import yaml
from click.testing import CliRunner

from tests.support.grafana import FOLDER, boards, provisioned, queries
from toolwear_services.cli import main
from toolwear_services.dashboards.queries import tool_state


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def panels():
    return [panel for board in boards().values() for panel in board["panels"]]


def test_the_committed_files_are_what_the_source_writes(tmp_path):
    assert CliRunner().invoke(main, ["grafana", "write", str(tmp_path)]).exit_code == 0
    assert contents(tmp_path) == contents(FOLDER), "Run: toolwear grafana write infra/grafana"


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "dashboards").write_text("a file")
    result = CliRunner().invoke(main, ["grafana", "write", str(tmp_path)])
    assert result.exit_code == 1
    assert "Cannot write to" in result.stderr


def test_each_dashboard_links_to_the_other_three_in_plain_sight():
    addresses = {f"/d/{board['uid']}" for board in boards().values()}
    assert len(addresses) == 4
    for board in boards().values():
        assert {link["url"] for link in board["links"]} == addresses - {f"/d/{board['uid']}"}
        assert not any("placement" in link for link in board["links"])
        assert all(link["includeVars"] != link["url"].endswith("-tool") for link in board["links"])


def test_no_gauge_has_a_threshold_that_the_plant_file_sets():
    styles = [
        style for p in panels() for column in p["fieldConfig"]["overrides"] for style in column["properties"]
    ]
    steps = [step for style in styles if style["id"] == "thresholds" for step in style["value"]["steps"]]
    assert {step.get("value") for step in steps} == {None, 1}


@pytest.mark.parametrize("name", ["fleet", "tool", "schedule", "pipeline"])
def test_panels_tile_the_page(name):
    places = [panel["gridPos"] for panel in boards()[name]["panels"]]
    cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_the_word_ok_is_the_only_green():
    for panel in panels():
        assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] == "text"  # else green
        assert "green" not in json.dumps(panel).replace('"OK": {"color": "green"', "")


def test_every_state_that_a_view_can_give_has_a_colour():
    scripts = [path.read_text() for path in FOLDER.parents[1].glob("migrations/*/versions/*/*.sql")]
    words = {
        word for sql in (*scripts, tool_state()) for word in re.findall(r"(?:THEN|ELSE) '([A-Z][^']+)'", sql)
    }
    (mapping,) = boards()["fleet"]["panels"][0]["fieldConfig"]["defaults"]["mappings"]
    assert words - {"Simulated", "Real"} == set(mapping["options"])


def test_panels_read_only_views_and_quote_every_variable():
    for query in queries():
        assert " JOIN " not in query.sql
        assert "dashboards." in query.sql
        assert not re.search(r"\$(?!__|\{\w+:sqlstring\})", query.sql)


def test_the_alert_fires_without_data_and_on_errors():
    (rule,) = provisioned("alerting")["groups"][0]["rules"]
    assert (rule["noDataState"], rule["execErrState"]) == ("Alerting", "Alerting")
    condition = next(step["model"] for step in rule["data"] if step["refId"] == rule["condition"])
    assert condition["conditions"] == [{"evaluator": {"params": [0], "type": "gt"}}]


def test_the_provisioning_fits_the_compose_file():
    services = yaml.safe_load((FOLDER.parents[1] / "docker-compose.yml").read_text())["services"]
    (source,) = provisioned("datasources")["datasources"]
    (provider,) = provisioned("dashboards")["providers"]
    database = services[source["url"].removesuffix(":5432")]
    assert source["jsonData"]["database"] == database["environment"]["POSTGRES_DB"]
    assert source["secureJsonData"]["password"].removeprefix("$") in services["grafana"]["environment"]
    assert f"./infra/grafana/dashboards:{provider['options']['path']}:ro" in services["grafana"]["volumes"]
    assert {panel["datasource"]["uid"] for panel in panels()} == {source["uid"]}
