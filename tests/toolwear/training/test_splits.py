from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from toolwear.datasets.dataset import DatasetRow
from toolwear.life.following import FeatureRow
from toolwear.training.splits import class_split, group_folds, paper_split


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.none() | st.integers(2, 6), st.integers(0, 9))
def test_every_row_is_held_out_once_and_no_group_is_on_both_sides(tools, count, seed):
    rows = [FeatureRow.of(DatasetRow(f"t{tool}", group=f"g{tool // 2}"), ()) for tool in tools]
    folds = group_folds(rows, count, seed)
    assert Counter(row for _, held_out in folds for row in held_out) == Counter(rows)
    for training, held_out in folds:
        assert training == [row for row in rows if row not in held_out]
        assert not {row.group for row in training} & {row.group for row in held_out}


def test_the_papers_split_is_80_10_10_in_each_class():
    rows = [
        FeatureRow.of(DatasetRow("t", wear_class=name), ()) for name in ("fresh", "worn") for _ in range(50)
    ]
    parts = paper_split(rows, seed=0)
    assert [Counter(row.wear_class for row in part)["worn"] for part in parts] == [40, 5, 5]
    assert {row for part in parts for row in part} == set(rows)
    assert parts != paper_split(rows, seed=1)


def test_validation_never_takes_the_only_tool_of_a_class():
    rows = [
        FeatureRow.of(DatasetRow(name, wear_class=name), ())
        for name in ("fresh", "moderate", "worn")
        for _ in range(5)
    ]
    training, validation = class_split(rows, seed=0)
    assert len({row.wear_class for row in training}) == 3
    assert len(validation) == 3
