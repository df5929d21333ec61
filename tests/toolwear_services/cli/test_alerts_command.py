import json

from click.testing import CliRunner

from tests.support.alerts import review, web_hook, worn
from toolwear.plant.file import load_plant
from toolwear.store.database import Database
from toolwear_services.cli import main


def alerts(*arguments, **environment):
    return CliRunner().invoke(main, ["alerts", *map(str, arguments)], env=environment)


def test_an_alert_is_listed_and_answered(tmp_path):
    plant_file = tmp_path / "plant.toml"
    plant_file.write_text("")
    assert alerts("list", plant_file).stdout == "No alerts.\n"
    database = Database(load_plant(plant_file).database_url)
    review(database, worn(label="[red]T1"))
    database.close()
    assert "[red]T1 has reached its wear limit" in alerts("list", plant_file).stdout
    assert "is now false" in alerts("answer", plant_file, 1, "false", "--by", "ann").stdout
    assert alerts("list", plant_file, "--json").stdout == "[]\n"
    assert json.loads(alerts("list", plant_file, "--all", "--json").stdout)[0]["answered_by"] == "ann"
    assert "no alert 2" in alerts("answer", plant_file, 2, "shelve").stderr


def test_a_test_notification_shows_which_address_fails():
    with web_hook() as good, web_hook() as bad:
        bad.status = 500
        result = alerts("test", TOOLWEAR_ALERT_URLS=f"{good.url} {bad.url}")
    assert [line.split()[-1] for line in result.stdout.splitlines()] == ["sent", "FAILED"]
    assert result.exit_code == 1 and len(good.received) == 1 and "s3cret" not in result.output
