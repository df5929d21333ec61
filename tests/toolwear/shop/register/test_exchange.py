import pytest

from tests.support.shop import Shop, another_database
from toolwear.core.errors import ToolwearError
from toolwear.shop.register.exchange import ImportReport, export_tools, export_types, import_register

TYPES = b"""tool_type,wear_limit_um,nominal_life_min,cost,stock,counted_only,pockets
Face mill,300,120.5,80,4,no,"3, 4"
=Tap M8,,45,12.5,,yes,
"""
TOOLS = b"""machine,pocket,tool,tool_type,sister_group,age_min
mill,T3,F-100,Face mill,facing,35.5
mill,4.0,,face mill,facing,0
MILL-2,8,,=Tap M8,,
"""


@pytest.fixture
def shop(sqlite_database):
    shop = Shop(sqlite_database, types=())
    import_register(shop.register, TYPES)
    return shop


def summary(shop):
    lives = [view.life for view in shop.tools()]
    return [
        (life.machine, life.pocket, life.tool_type, life.sister_group, life.told_age_min) for life in lives
    ]


def test_exports_import_into_another_plant_and_change_nothing_in_their_own(database, tmp_path):
    shop = Shop(database, types=())
    assert import_register(shop.register, TYPES) == ImportReport(types=2)
    assert import_register(shop.register, TOOLS) == ImportReport(tools=3)
    assert summary(shop) == [
        ("mill", "3", "Face mill", "facing", 35.5),
        ("mill", "4", "Face mill", "facing", 0),
        ("mill-2", "8", "=Tap M8", None, None),
    ]
    files = export_types(database), export_tools(shop.plant, database)
    assert b"\n=Tap" not in files[0]
    assert [import_register(shop.register, file).unchanged for file in (*files, TOOLS)] == [2, 3, 3]
    other = Shop(another_database(tmp_path), types=())
    for file in files:
        import_register(other.register, file)
    assert (other.types(), summary(other)) == (shop.types(), summary(shop))


def test_a_spreadsheets_file_reads_as_the_clean_one(shop):
    before = shop.types()
    typed = "Our tools\r\n\r\nTool Type;Nominal life (min);Cost\r\nFACE MILL;120,5;90\r\n;;\r\n"
    import_register(shop.register, typed.encode("utf-8-sig"))
    assert shop.types() == before | {"Face mill": before["Face mill"].model_copy(update={"cost": 90})}


def test_a_row_names_a_discovered_tool_and_another_name_is_another_tool(shop):
    shop.cycle(shop.feed.cuts([100] * 2, pocket="3"))
    import_register(shop.register, TOOLS)
    shop.cycle()
    assert (shop.tool("3").life.tool, len(shop.curve("3"))) == ("F-100", 2)
    import_register(shop.register, b"machine,pocket,tool,tool_type\nmill,3,F-200,\nmill,9,F-100,\n")
    shop.cycle()
    assert [shop.tool(pocket).condition.cutting_min for pocket in "39"] == [0, 35.5]
    assert not shop.tool("3").condition.age_known


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TOOLS + b"mill,3,,,,\n", "line 5: T3 is on line 2 too"),
        (TOOLS + b"mill,9,F-100,,,\n", "F-100 is on line 2 too"),
        (TOOLS + b"lathe,1,,,,\n", "line 5: There is no machine 'lathe'"),
        (TOOLS + b"mill,1,,Drill,,\n", "no tool type 'Drill'"),
        (TOOLS + b"mill,1,,,,old\n", "line 5"),
        (TOOLS.replace(b"age_min", b"age_mins"), "If that is age_min"),
        (b"tool_type,wear_limit_um\nDrill,0.3\n", "line 2.*wear_limit_um"),
        (b"tool_type,stock\nDrill,2\ndrill,3\n", "on line 2 too"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(shop, content, cause):
    before = shop.entries()
    with pytest.raises(ToolwearError, match=cause):
        import_register(shop.register, content)
    assert shop.entries() == before
