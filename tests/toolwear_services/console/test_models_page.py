import re

from tests.support.console import browsing, words
from tests.support.learning import END_MILL, LearningShop


def test_a_shadow_is_scored_promoted_and_rolled_back_under_the_console_s_role(timescale_database, tmp_path):
    shop = LearningShop(timescale_database, tmp_path)
    version = shop.model("<b>new")
    shop.registry.assign(version, [END_MILL], "shadow")
    shop.wear_out(8.0)
    with browsing(shop.plant, timescale_database) as client:
        page = words(client.get("/models"))
        assert "<b>new" in page and "over 3 measurements of 1 life" in page and "1 of 8" in page
        assert re.search(r"End mill \d+ min 9 in 10 last \d+ to \d+ min .* 1 tool life ", page)
        assert (
            "is live on tool type End mill"
            in client.post("/api/v1/models/promote", json={"version": version}).text
        )
        shop.cycle()
        back = {"scope": "tool_type", "target": "End mill", "version": version, "now": True}
        assert [client.post("/api/v1/models/rollback", json=back).status_code for _ in "12"] == [200, 400]
        assert client.get("/api/v1/models").json()[0]["live_on"] == []
        assert "rolled back by" in words(client.get("/models"))
    shop.cycle()
    assert shop.tool().condition.model_version is None
