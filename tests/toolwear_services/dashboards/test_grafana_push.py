"""Against a stand-in written from the documentation of Grafana's HTTP API. No Grafana server runs here."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from infra.servers import free_port
from tests.support.grafana import boards
from toolwear_services.cli import main

TOKEN, PASSWORD = "glsa_made_up", "made-up-password"
DATABASE = ("--database", "db.example:5432/toolwear")
RULE_FIELDS = {"condition", "data", "execErrState", "folderUID", "for", "noDataState", "ruleGroup", "title"}
RULES_API = "/grafana/apis/rules.alerting.grafana.app/v1beta1"
READ_AT = {"datasources": "datasources/uid", "folders": "folders", "rules": "v1/provisioning/alert-rules"}


class StandIn(ThreadingHTTPServer):
    """Served under the path /grafana."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/grafana"
        self.held = {kind: {} for kind in (*READ_AT, "dashboards")}
        self.admin, self.database_answers, self.login_page = True, True, False
        self.version = 13.2

    def answer_for_rules(self, method, path, body):
        place, held = path.removeprefix("/namespaces/org-2/alertrules"), self.held["rules"]
        if not path:
            return 200, {"kind": "APIResourceList"}
        if body:
            steps = body["spec"]["expressions"].values()
            assert [step.get("source") for step in steps] == [None, True]
            assert body["metadata"]["annotations"]["grafana.app/folder"] in self.held["folders"]
        if (method, place) == ("POST", "") and body["metadata"]["name"] not in held:
            body["metadata"]["resourceVersion"] = "1"
            return 201, held.setdefault(body["metadata"]["name"], body)
        if place[1:] not in held:
            return 404, {"message": "Not found"}
        if body and body["metadata"].get("resourceVersion") != "1":
            return 409, {"message": "conflict"}
        held[place[1:]] = body or held[place[1:]]
        return 200, held[place[1:]]

    def answer(self, method, path, body):
        if path.startswith(RULES_API) and self.version >= 13.3:
            return self.answer_for_rules(method, path.removeprefix(RULES_API), body)
        if path == "/grafana/api/frontend/settings":
            return 200, {"namespace": "org-2"}
        if "/v1/provisioning/" in path and self.version >= 14:
            return 404, {"message": "Not found"}
        if not path.startswith("/grafana/api/"):
            return 404, {"message": "Not found"}
        path = path.removeprefix("/grafana/api/")
        place, _, uid = path.rpartition("/")
        if path == "datasources/uid/toolwear/health":
            return (
                (200, {"status": "OK"}) if self.database_answers else (400, {"message": "connection refused"})
            )
        if method != "GET" and not self.admin:
            return 403, {"message": "Permissions needed: datasources:create"}
        if (method, path) == ("POST", "dashboards/db"):
            uid = body["dashboard"]["uid"]
            if body["folderUid"] not in self.held["folders"]:
                return 400, {"message": "folder not found"}
            if uid in self.held["dashboards"] and not body.get("overwrite"):
                return 412, {"status": "version-mismatch"}
            self.held["dashboards"][uid] = body["dashboard"]
            return 200, {"status": "success", "uid": uid}
        for kind, read_at in READ_AT.items():
            held = self.held[kind]
            if (
                kind == "rules"
                and body
                and not (set(body) >= RULE_FIELDS and body["folderUID"] in self.held["folders"])
            ):
                return 400, {"message": "invalid alert rule"}
            if method == "POST" and path == read_at.removesuffix("/uid"):
                return (
                    (200, body)
                    if held.setdefault(body["uid"], body) is body
                    else (409, {"message": "exists"})
                )
            if place == read_at and uid in held:
                held[uid] = body or held[uid]
                return 200, held[uid]
            if place == read_at:
                break
        return 404, {"message": "Not found"}


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, answer = 401, {"message": "Invalid API key"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, answer = self.server.answer(self.command, self.path, body)
        self.send_response(200 if self.server.login_page else status)
        self.send_header("Content-Type", "text/html" if self.server.login_page else "application/json")
        self.send_header("Content-Length", str(len(payload := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = handle_any

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def push(*arguments, token=TOKEN, password=PASSWORD):
    secrets = {"TOOLWEAR_GRAFANA_TOKEN": token, "TOOLWEAR_GRAFANA_DATABASE_PASSWORD": password}
    result = CliRunner().invoke(main, ["grafana", "push", *arguments], env=secrets, catch_exceptions=False)
    assert TOKEN not in result.output
    assert PASSWORD not in result.output
    return result


def refusal(*arguments, **secrets):
    result = push(*arguments, **secrets)
    assert result.exit_code == 1
    return result.stderr


def test_a_push_installs_what_compose_provisions(grafana):
    result = push(grafana.url, *DATABASE)
    assert result.exit_code == 0, result.output
    assert f"Fleet: {grafana.url}/d/toolwear-fleet" in result.stdout
    assert grafana.held["dashboards"] == {board["uid"]: board for board in boards().values()}
    assert grafana.held["rules"]["toolwear-silent"]["noDataState"] == "Alerting"
    source = grafana.held["datasources"]["toolwear"]
    assert (source["url"], source["secureJsonData"]) == ("db.example:5432", {"password": PASSWORD})
    assert (source["jsonData"]["database"], source["jsonData"]["sslmode"]) == ("toolwear", "require")


def test_version_14_gets_the_alert_by_its_rules_api(grafana):
    grafana.version = 14
    for _ in range(2):
        assert push(grafana.url, *DATABASE).exit_code == 0
        spec = grafana.held["rules"]["toolwear-silent"]["spec"]
        assert (spec["noDataState"], spec["for"], spec["trigger"]) == ("Alerting", "2m", {"interval": "60s"})
        assert spec["expressions"]["A"]["relativeTimeRange"] == {"from": "600s", "to": "0s"}
        spec["for"] = "1h"


def test_pushing_again_replaces_and_keeps_the_data_source_unless_one_is_given(grafana):
    push(grafana.url, *DATABASE)
    grafana.held["dashboards"]["toolwear-fleet"] = grafana.held["rules"]["toolwear-silent"] = {"title": "old"}
    assert push(grafana.url + "/", password=None).exit_code == 0
    assert grafana.held["dashboards"]["toolwear-fleet"]["title"] == "Fleet"
    assert "silent" in grafana.held["rules"]["toolwear-silent"]["title"]
    assert grafana.held["datasources"]["toolwear"]["url"] == "db.example:5432"
    assert push(grafana.url, "--database", "moved/toolwear").exit_code == 0
    assert grafana.held["datasources"]["toolwear"]["url"] == "moved"


@pytest.mark.parametrize(
    ("arguments", "secrets", "remedy"),
    [
        ((), {}, "Add --database"),
        (DATABASE, {"token": None}, "Set TOOLWEAR_GRAFANA_TOKEN"),
        (DATABASE, {"token": f"{TOKEN}\nmore"}, "Set TOOLWEAR_GRAFANA_TOKEN"),
        (DATABASE, {"token": "expired"}, "wrong or has expired"),
        (DATABASE, {"password": None}, "Set TOOLWEAR_GRAFANA_DATABASE_PASSWORD"),
        (("--database", f"postgresql://grafana:{PASSWORD}@db/toolwear"), {}, "HOST:PORT/NAME"),
    ],
)
def test_a_mistake_gets_its_remedy_and_changes_nothing(grafana, arguments, secrets, remedy):
    assert remedy in refusal(grafana.url, *arguments, **secrets)
    assert not any(grafana.held.values())


def test_a_wrong_address_is_explained(grafana):
    assert "no login in it" in refusal(grafana.url.replace("//", f"//admin:{PASSWORD}@"), *DATABASE)
    assert "like https://" in refusal(grafana.url.removeprefix("http://"), *DATABASE)
    assert "with its path" in refusal(grafana.url.removesuffix("/grafana"), *DATABASE)
    assert "cannot be reached" in refusal(f"http://127.0.0.1:{free_port()}", *DATABASE)


@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("admin", False, "Admin role"),
        ("database_answers", False, "connection refused"),
        ("login_page", True, "login page"),
    ],
)
def test_what_grafana_refuses_is_explained(grafana, setting, value, remedy):
    setattr(grafana, setting, value)
    assert remedy in refusal(grafana.url, *DATABASE)
