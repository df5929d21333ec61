import pytest

from toolwear.evaluation.scores import score_classes, score_gain, score_wear


def test_wear_figures_match_a_sum_by_hand():
    interval = [0, 0, 0, 0], [120, 180, 400, 0]
    score = score_wear([100, 200, 300, None], [110, 170, 320, 5], limit_um=300, interval_um=interval)
    assert (score.rows, score.mae_um, score.bias_um, score.near_limit_rmse_um) == (3, 20, 0, 20)
    assert (score.rmse_um, score.r2) == pytest.approx(((1400 / 3) ** 0.5, 1 - 1400 / 20_000))
    assert (score.coverage, score.mean_width_um) == pytest.approx((2 / 3, 700 / 3))
    assert score_wear([None], [1]) is None


def test_class_figures_match_a_count_by_hand_and_no_prediction_is_wrong():
    score = score_classes(
        "abc", [*"aaab", "b", None], [*"aabb", None, "c"], [0.95, 0.95, 0.95, 0.55, None, 1]
    )
    assert score.confusion == [[2, 1], [0, 1]]
    assert (score.accuracy, score.balanced_accuracy) == pytest.approx((3 / 5, (2 / 3 + 1 / 2) / 2))
    assert (score.classes["b"].precision, score.classes["b"].recall, score.classes["a"].f1) == (0.5, 0.5, 0.8)
    assert score.calibration_error == pytest.approx((0.85 + 0.45) / 4)


def test_a_gain_owed_to_one_tool_is_not_certain_however_many_rows_it_has():
    tools = ["lucky"] * 500 + [f"t{number}" for number in range(5)]
    gain = score_gain(tools, [0] * 505, [50] * 505, [10] * 500 + [51] * 5)
    assert gain.gain_um > 35 and gain.low_um < 0
    assert [tool.gain_um for tool in gain.tools] == [40] + [-1] * 5
