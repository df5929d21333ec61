import pytest

from toolwear.core.errors import ToolwearError
from toolwear.plant.file import load_plant


def test_each_wrong_setting_of_a_plant_file_gets_a_plain_sentence_without_its_value(tmp_path):
    (path := tmp_path / "plant.toml").write_text(
        'timezone = "Mars"\npasword = "secret"\nmachines = [{}]\n[planner]\ncycle_s = 5000\n'
        '[[tool_types]]\nname = "Tap"\nwear_limit_um = 100\nfresh_below_um = 200\n'
    )
    with pytest.raises(ToolwearError) as refusal:
        load_plant(path)
    assert [line.strip() for line in str(refusal.value).splitlines()[1:]] == [
        "`timezone` must name a time zone, such as Europe/Berlin.",
        "`planner.cycle_s` must be 3,600 or less.",
        "`tool_types[1]` is not valid: `fresh_below_um` must not be above `wear_limit_um`.",
        "`machines[1].name` is missing. Fill it in.",
        "`pasword` is not known. Correct its spelling, or leave it out.",
    ]
