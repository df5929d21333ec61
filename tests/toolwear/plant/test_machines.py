import pytest
from pydantic import ValidationError

from toolwear.plant.machines import Machine


def folder(channel, **settings):
    return {"kind": "folder", "path": "in", "channels": [{"name": channel, "modality": "force"}], **settings}


def test_sources_of_one_kind_get_names_of_their_own():
    machine = Machine(name="mill", sources=[folder("x"), folder("y"), folder("z", name="dynamometer")])
    assert list(machine.named_sources) == ["folder 1", "folder 2", "dynamometer"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sources": [folder("x"), folder("x")]}, "2 channels are named 'x'"),
        ({"sources": [folder("x")], "cutting": {"channel": "X"}}, "must be one of x"),
        ({"cutting": {"above": 3}}, "needs `channel`"),
        ({"sources": [folder("x", pattern="/data/*.wav")]}, "relative to path"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Machine(name="mill", **settings)
