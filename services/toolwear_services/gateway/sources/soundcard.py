"""A sound card, through PortAudio, by a route that bypasses the desktop's gain control and filters."""

import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from queue import Empty, Queue
from threading import Event, Lock
from typing import Any

from toolwear.core.errors import ToolwearError
from toolwear.plant.sources import SoundcardSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway.inputs import Block

try:
    import sounddevice
except OSError as error:
    raise ToolwearError("A sound card needs the PortAudio library: apt install libportaudio2.") from error

_BLOCK_S = 0.1
_BUFFER_S = 1.0
_STALLED_S = 5.0
_MOST_WAITING_S = 20.0
_FULL_SCALE = 2**15
# These follow whichever input the desktop has chosen, with its volume and noise suppression.
_DESKTOP_INPUTS = {"default", "sysdefault", "pulse", "pipewire", "jack"}
_DIRECT_ROUTE = {"win32": "Windows WASAPI", "darwin": "Core Audio"}.get(sys.platform, "ALSA")

_lock = Lock()
_streams: set[Any] = set()


class SoundcardSource:
    def __init__(self, settings: SoundcardSettings) -> None:
        self._settings = settings
        self._inputs = [each.input or place for place, each in enumerate(settings.channels, 1)]

    def blocks(self, stop: Event) -> Iterator[Block]:
        settings = self._settings
        waiting: Queue[tuple[Any, bool]] = Queue(round(_MOST_WAITING_S / _BLOCK_S))

        # PortAudio 19.7's blocking read garbles a stream of one channel under WASAPI. A callback does not.
        def receive(frames: Any, _count: int, _time: object, status: Any) -> None:
            if waiting.full():
                raise sounddevice.CallbackAbort
            waiting.put((frames.copy(), status.input_overflow))

        with self._recording(receive):
            began_s = received_s = time.monotonic()
            given_s = 0.0
            while not stop.is_set():
                try:
                    frames, overflowed = waiting.get(timeout=_BLOCK_S)
                except Empty:
                    if time.monotonic() - received_s > _STALLED_S:
                        raise ToolwearError(
                            f"{settings.device} has stopped sampling. Check its cable."
                        ) from None
                    continue
                received_s, given_s = time.monotonic(), given_s + len(frames) / settings.rate_hz
                yield Block(tuple(self._channels(frames)), gap=overflowed)
                if given_s > 2 * (received_s - began_s) + _STALLED_S:
                    raise ToolwearError(
                        f"{settings.device} gives samples faster than real time, so it is not a real input. "
                        "Set `device` to a sound card."
                    )

    def _channels(self, frames: Any) -> Iterator[Channel]:
        for each, number in zip(self._settings.channels, self._inputs, strict=True):
            samples, scale = frames[:, number - 1].copy(), each.scale / _FULL_SCALE
            yield Channel(each.name, each.modality, self._settings.rate_hz, samples, each.kind, scale)

    @contextmanager
    def _recording(self, callback: Callable[..., None]) -> Iterator[None]:
        settings, stream = self._settings, None
        try:
            with _lock:
                stream = sounddevice.InputStream(
                    device=find_device(settings.device, _direct_inputs()),
                    samplerate=settings.rate_hz,
                    channels=max(self._inputs),
                    dtype="int16",
                    callback=callback,
                    blocksize=math.ceil(_BLOCK_S * settings.rate_hz),
                    latency=_BUFFER_S,
                    dither_off=True,
                    # Exclusive mode is what bypasses Windows' enhancements and automatic gain.
                    extra_settings=sounddevice.WasapiSettings(exclusive=True)
                    if sys.platform == "win32"
                    else None,
                )
                _streams.add(stream)
                stream.start()
            yield
        except sounddevice.PortAudioError as error:
            raise ToolwearError(
                f"Cannot record {max(self._inputs)} input(s) of {settings.device} at "
                f"{settings.rate_hz:g} Hz: {error}. Check its cable, `rate_hz` and `input`, and that no "
                "other program has it open."
            ) from error
        finally:
            if stream is not None:
                with _lock:
                    stream.close()
                    _streams.remove(stream)


def find_device(wanted: str, names: Mapping[int, str]) -> int:
    """By name, whichever number the system has given the card this time."""
    names = {index: name for index, name in names.items() if name not in _DESKTOP_INPUTS}
    part = _stable(wanted)
    found = [index for index, name in names.items() if part in _stable(name) and not part.isdigit()]
    found = [index for index in found if _stable(names[index]) == part] or found
    if len(found) == 1:
        return found[0]
    listed = ", ".join(f'"{names[index]}"' for index in found or names) or "none"
    if found:
        raise ToolwearError(
            f"Several sound inputs fit {wanted!r}: {listed}. Give more of the name. Identical cards can "
            "swap numbers at a restart, so first give each its own name: see docs/connecting/sensors.md."
        )
    raise ToolwearError(
        f"No free sound input is named {wanted!r}. Plug it in, close any program that has it open, or set "
        f"`device` to one of these: {listed}."
    )


def _stable(name: str) -> str:
    """Without ALSA's "(hw:1,0)" and Windows' "2- ", which depend on the order of plugging in."""
    return re.sub(r"\(hw:\d+,\d+\)|(?<=\()\d+- ", "", name).strip().casefold()


def _direct_inputs() -> dict[int, str]:
    if not _streams:  # PortAudio looks for cards only when it starts, and a restart would close streams
        sounddevice._terminate()
        sounddevice._initialize()
    routes = sounddevice.query_hostapis()
    return {
        device["index"]: device["name"]
        for device in sounddevice.query_devices()
        if device["max_input_channels"] and routes[device["hostapi"]]["name"] == _DIRECT_ROUTE
    }
