import pytest

from toolwear.core.errors import ToolwearError
from toolwear.plant.file import load_plant


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "plant.toml").write_text(text, encoding=encoding)
    return load_plant(tmp_path / "plant.toml")


def test_paths_are_relative_to_the_file(tmp_path):
    plant = load(tmp_path, '[[machines]]\r\nname = "Fräse"\r\nmodels = ["m.toolwear"]\r\n', "utf-8-sig")
    assert plant.machine("Fräse").models == (tmp_path / "m.toolwear",)
    assert plant.database_url == f"sqlite:///{tmp_path}/toolwear-data/toolwear.db"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('timezone = "Europe/Atlantis"', "timezone"),
        ('[[machines]]\nname = "a"\n[[machines]]\nname = "b"\nmodel = "x"', r"machines\[2\].model"),
        ('[[machines]]\nname = "a"\n[[machines]]\nname = "a"', "2 machines are named 'a'"),
        ('[kafka]\nusername = "gateway"', "need tls = true"),
        ("name = Plant", "line 1"),
        ("name = " + "[" * 5000, "not TOML"),
        ("name = " + "1" * 5000, "not TOML"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(ToolwearError, match=cause):
        load(tmp_path, text)


def test_a_misplaced_password_is_not_repeated(tmp_path):
    with pytest.raises(ToolwearError, match=r"kafka\.password") as error:
        load(tmp_path, '[kafka]\npassword = "hunter2"')
    assert "hunter2" not in str(error.value)
