"""Real PortAudio, recording from ALSA's file plugin."""

import subprocess
import sys

import numpy as np
import pytest

from toolwear.core.errors import ToolwearError
from toolwear_services.gateway.sources.soundcard import find_device

CARDS = {
    0: "default",
    1: "HDA Intel PCH: ALC892 Analog (hw:0,0)",
    2: "USB Audio CODEC: - (hw:2,0)",
    3: "Microphone (2- Scarlett Solo)",
    4: "Twin: USB (hw:3,0)",
    5: "Twin: USB (hw:4,0)",
}
# In a process of its own, since ALSA reads its configuration once.
RECORD = """
import numpy as np
import sounddevice
from tests.support.connectors import receiving
del sounddevice.InputStream.read  # it garbles samples on Windows
channels = [{"name": "right", "input": 2}, {"name": "left", "input": 1, "scale": 2}]
with receiving({"kind": "soundcard", "device": "FILEMIC", "rate_hz": 8000, "channels": channels}) as received:
    print(received.failure())
np.save("%s", [received.samples("left"), received.samples("right")])
with receiving({"kind": "soundcard", "device": "Unplugged", "channels": channels}) as received:
    print(received.failure())
"""


@pytest.mark.parametrize(
    ("wanted", "index"),
    [("usb audio", 2), ("USB Audio CODEC: - (hw:1,0)", 2), ("Microphone (3- Scarlett Solo)", 3)],
)
def test_a_card_is_found_by_name_after_its_number_has_changed(wanted, index):
    assert find_device(wanted, CARDS) == index


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [("default", "No free sound input"), ("2", "No free"), ("Twin: USB (hw:3,0)", "Several")],
)
def test_a_name_that_may_mean_another_card_tomorrow_is_refused(wanted, cause):
    with pytest.raises(ToolwearError, match=cause):
        find_device(wanted, CARDS)


def test_samples_come_through_portaudio_unchanged(tmp_path, monkeypatch, pytestconfig):
    frames = np.random.default_rng(0).integers(-(2**15), 2**15, (200_000, 2)).astype("<i2")
    frames.tofile(tmp_path / "in.raw")
    plugin = f'type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{tmp_path}/in.raw"; format raw'
    (tmp_path / ".asoundrc").write_text(f"pcm.filemic {{ {plugin} }}")
    monkeypatch.setenv("HOME", str(tmp_path))
    command = [sys.executable, "-c", RECORD % (tmp_path / "out.npy")]
    output = subprocess.run(
        command, cwd=pytestconfig.rootpath, check=True, capture_output=True, text=True
    ).stdout
    recorded = np.load(tmp_path / "out.npy").T
    assert len(recorded) > 5 * 8000
    np.testing.assert_array_equal(recorded, frames[: len(recorded)] * [2, 1] / 2**15)
    assert "faster than real time" in output  # the plugin has no clock
    assert "No free sound input is named 'Unplugged'" in output and '"filemic"' in output
