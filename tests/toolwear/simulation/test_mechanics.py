from dataclasses import replace

import numpy as np
import pytest

from toolwear.core.vocabulary import CHIP_FORMS
from toolwear.simulation.cutting import CUTTERS, MATERIALS, Operation, draw_operations, draw_setup
from toolwear.simulation.forces import revolution
from toolwear.simulation.recording import CuttingState, record
from toolwear.simulation.sensors import STANDARD_SENSORS, draw_rig
from toolwear.simulation.synthesis import Synthesiser
from toolwear.simulation.toolpath import Toolpath
from toolwear.simulation.wear import WEAR_LIMIT_UM, draw_tool

STEEL, END_MILL = MATERIALS[0], CUTTERS[2]
SLOT = Operation("slot", END_MILL, STEEL, 3000, feed_mm_rev=0.3, depth_mm=5, immersion=1.0, wet=False)
SIDE = replace(SLOT, immersion=0.3)
STEADY = Toolpath(np.array([0.0, 100]), np.array([1.0]), np.array([0.0, 100]))


def even_tool():
    tool = draw_tool(np.random.default_rng(0), END_MILL)
    return replace(tool, runout_mm=np.zeros(4), flute_shares=np.ones(4), bluntness=1.0, friction=1.0)


def signals(**changes):
    rig = replace(draw_rig(np.random.default_rng(0)), speed_error=1.0)
    state = replace(CuttingState(rig, SIDE, STEADY, even_tool(), wear_um=50), **changes)
    return {c.name: c.values() for c in record(np.random.default_rng(1), state, STANDARD_SENSORS, 30, 1)}


def rms(samples):
    return np.sqrt(np.mean(samples**2))


def test_the_mean_force_of_a_slot_is_the_closed_form():
    linear = replace(SLOT, material=replace(STEEL, chip_exponent=0.0))
    forces = revolution(linear, even_tool(), wear_um=0)
    assert forces.shearing.mean() == pytest.approx(1700 * 5 * 0.3 / np.pi, rel=0.01)


def test_the_force_peaks_at_tooth_passing_and_runout_adds_the_spindle_frequency():
    even = np.abs(np.fft.rfft(signals()["force_y"]))
    running_out = replace(even_tool(), runout_mm=np.array([0.01, 0, -0.01, 0]))
    uneven = np.abs(np.fft.rfft(signals(tool=running_out)["force_y"]))
    assert 10 + even[10:].argmax() == 200
    assert uneven[50] > 10 * even[50]


def test_a_broken_flute_shows_once_a_revolution():
    whole, broken = (np.abs(np.fft.rfft(signals(broken=broken)["force_x"])) for broken in (False, True))
    assert whole[50] < 0.05 * whole[200]
    assert broken[50] > 0.2 * broken[200]


def test_wear_raises_every_signal_and_air_is_quieter_than_any_cut():
    stopped, fresh, worn = signals(running=False), signals(), signals(wear_um=300)
    for name in fresh:
        assert 1.5 * rms(stopped[name]) < rms(fresh[name]) < rms(worn[name]) / 1.1, name


def test_life_follows_taylors_law():
    faster = replace(SLOT, spindle_rpm=4500)
    constants = [o.speed_m_min * o.life_min**STEEL.taylor_exponent for o in (SLOT, faster)]
    assert constants[0] == pytest.approx(constants[1])


def test_coolant_cools_and_lengthens_life():
    wet = replace(SIDE, wet=True)
    assert wet.life_min > SIDE.life_min
    assert signals(operation=wet)["temperature"].mean() < 0.8 * signals()["temperature"].mean()


@pytest.mark.parametrize("seed", range(10))
def test_wear_runs_in_three_stages_to_the_limit(seed):
    tool = draw_tool(np.random.default_rng(seed), END_MILL)
    break_in, steady, last = (
        (tool.wear_um(end) - tool.wear_um(start)) / (end - start)
        for start, end in ((0, 0.05), (0.2, 0.6), (0.95, 1.1))
    )
    assert break_in > 1.5 * steady < last
    assert (np.diff(tool.curve_um) > 0).all()
    assert tool.wear_um(1) == pytest.approx(WEAR_LIMIT_UM)


def test_all_four_chip_forms_occur_and_material_alone_does_not_decide_them():
    rng = np.random.default_rng(0)
    forms = {
        material.name: {
            operation.chip(150)
            for _ in range(20)
            for operation in draw_operations(rng, draw_setup(rng, material, wet=True), 3)
        }
        for material in MATERIALS
    }
    assert set().union(*forms.values()) == set(CHIP_FORMS)
    assert sum(len(seen) > 1 for seen in forms.values()) >= 2


def test_spans_that_follow_each_other_keep_the_spindles_phase():
    shape = np.sin(np.linspace(0, 2 * np.pi, 64, endpoint=False))

    def span(start_s, count):
        return Synthesiser(np.random.default_rng(), 1000, start_s, count, 37.3).periodic(shape, np.ones_like)

    np.testing.assert_allclose(np.append(span(5, 500), span(5.5, 500)), span(5, 1000), atol=2e-3)


@pytest.mark.parametrize("rate_hz", [5000, 20_000, 50_000])
def test_noise_has_the_same_density_at_any_rate(rate_hz):
    noise = Synthesiser(np.random.default_rng(0), rate_hz, 0, rate_hz, 50).noise(np.ones_like)
    assert noise.dtype == np.float32
    assert rms(noise) == pytest.approx(np.sqrt(rate_hz / 20_000), rel=0.05)
