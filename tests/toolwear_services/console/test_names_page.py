"""The console, the API and the command line rename and retire by the same rules."""

from click.testing import CliRunner

from tests.support.console import browsing, replan, words
from tests.support.shop import Shop
from toolwear_services.cli import main


def test_the_fleet_asks_about_a_machine_that_left_the_plant_file_until_it_is_settled(shop):
    shop = Shop(shop.database, machines=[{"name": "Haas <1>"}, {"name": "mill-2"}])
    replan(shop)
    with browsing(shop.plant, shop.database) as client:
        assert "mill is no longer in the plant file" in words(client.get("/"))
        assert "This machine is retired" in words(page := client.get("/machines/mill")) and "T2" in words(
            page
        )
        assert "mill is no longer in the plant file" in words(client.get("/register/names"))
        (question,) = client.get("/api/v1/names").json()["questions"]
        assert "Haas <1>" in question["new_names"]

        form = {"scope": "machine", "name": "mill", "new_name": "Haas <1>", "back": "/register/names"}
        assert "Renamed to Haas <1>" in words(client.post("/do/rename", data=form))
        assert "no longer in the plant file" not in words(client.get("/"))
        assert [one["life"]["machine"] for one in client.get("/api/v1/tools").json()] == ["Haas <1>"] * 2
        assert "Haas <1>" in words(client.get("/machines/mill"))
        assert "machine mill renamed to Haas <1>" in words(client.get("/log"))

        client.post("/api/v1/retire", json={"scope": "machine", "name": "haas <1>"}).raise_for_status()
        assert [one["name"] for one in client.get("/api/v1/fleet").json()] == ["mill-2"]


def test_the_commands(tmp_path):
    plant = tmp_path / "plant.toml"
    plant.write_text('data_folder = "data"\n[[tool_types]]\nname = "Drill"\n[[machines]]\nname = "mill"\n')
    for typed, answer in (
        ("rename machine mill haas", "machine mill renamed to haas"),
        ("retire type drill", "tool type Drill retired"),
        ("retire type drill", "is retired already"),
        ("reinstate type drill", "tool type Drill reinstated"),
    ):
        command, *rest = typed.split()
        assert (
            answer in CliRunner().invoke(main, ["register", command, str(plant), *rest, "--by", "ann"]).output
        )
