"""Each sensor's level, clipping and true rate."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import ChannelFault
from toolwear.features.health import fault_of
from toolwear.plant.sources import FolderSettings
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.cli.doctor.findings import Finding
from toolwear_services.cli.doctor.sampling import Trace
from toolwear_services.gateway.processed_files import ProcessedFiles
from toolwear_services.gateway.sources.folder import WatchedFolder
from toolwear_services.gateway.tracks import is_held

_RATE_TOLERANCE = 0.02
_SETTLING_S = 1.0  # drivers and pipes first deliver what they had buffered
_FEWEST_ARRIVALS = 5
_FAINTEST_STEPS = 4  # of the converter, as RMS
_HEADROOM = 0.9
_FAULTS: Mapping[ChannelFault, str] = {
    "dead": "It has no signal, all or some of the time. Check the cable, the sensor's power and the input.",
    "stuck": 'It is stuck at one value. Check the sensor and amplifier. A slow value needs kind = "level".',
    "clipped": "It clips. Lower the gain, or widen the input's range.",
    "absurd": "It has impossible values. Check `format`, `scale`, the column and the shield.",
}


def level_findings(channel: Channel) -> Iterator[Finding]:
    held = is_held(channel)
    usable = replace(channel, samples=channel.samples[np.isfinite(channel.samples)])
    if not len(usable.samples):
        yield Finding(
            "problem", channel.name, "It has no valid value. Check the sensor, and its key, node or column."
        )
        return
    values = usable.samples.astype(np.float64)
    peak, spread = float(np.abs(values).max()), float(values.std())
    unit = abs(channel.scale)
    level = (
        f"Mean {values.mean() * channel.scale:.3g}" if channel.kind == "level" else f"RMS {spread * unit:.3g}"
    )
    level += f", peak {peak * unit:.3g}"
    full = np.iinfo(channel.samples.dtype).max if channel.samples.dtype.kind == "i" else None
    if full and peak:
        level += f" ({20 * math.log10(peak / full):.0f} dB of full scale)"
    fault = fault_of(usable if held else channel)
    if channel.kind == "level" and not peak:
        yield Finding("warning", channel.name, "It is 0 throughout. Check again while the machine cuts.")
    elif fault:
        yield Finding("problem", channel.name, f"{level}. {_FAULTS[fault]}")
    elif full and channel.kind == "waveform" and spread < _FAINTEST_STEPS:
        yield Finding(
            "warning", channel.name, f"{level}. If it is this weak while cutting too, raise the gain."
        )
    elif full and peak > _HEADROOM * full:
        yield Finding("warning", channel.name, f"{level}. A heavier cut would clip: lower the gain.")
    else:
        yield Finding("ok", channel.name, f"{level}, no clipping.")


def rate_findings(trace: Trace) -> Iterator[Finding]:
    channel = trace.parts[0]
    subject, stated_hz = f"{channel.name} rate", channel.rate_hz
    if trace.gaps:
        remedy = "Give the source a port of its own, lower `rate_hz`, or reduce the computer's load."
        yield Finding("warning", subject, f"Samples were lost {trace.gaps} time(s). {remedy}")
    times_s, counts = np.array(trace.arrivals).T
    times_s -= times_s[0]
    if is_held(channel):
        each = f"{counts[-1]:.0f} value(s) arrived in {times_s[-1]:.0f} s"
        yield Finding("ok", subject, f"{each}; each is held until the next.")
        return
    settled = times_s >= _SETTLING_S
    if settled.sum() < _FEWEST_ARRIVALS or np.ptp(times_s[settled]) < _SETTLING_S:
        yield Finding("warning", subject, "Too few samples arrived to measure the rate. Try --seconds 60.")
        return
    (true_hz, _), covariance = np.polyfit(times_s[settled], counts[settled], 1, cov=True)
    margin_hz = 4 * math.sqrt(abs(covariance[0, 0]))
    measured = (
        f"Samples arrive at {true_hz:,.0f} ± {math.ceil(margin_hz):,} Hz, and rate_hz is {stated_hz:,g}."
    )
    if abs(true_hz - stated_hz) > _RATE_TOLERANCE * stated_hz + margin_hz:
        remedy = "Set `rate_hz` to the device's rate, and check `format` and the number of channels."
        yield Finding("problem", subject, f"{measured} {remedy}")
    else:
        yield Finding("ok", subject, measured)


def newest_recording(settings: FolderSettings) -> tuple[str, list[Channel]] | None:
    """Its name, and its loudest ten seconds among the first minute's."""
    from toolwear.files.recordings import stream_channels

    # With no list of files already read and no settling time, every recording counts as waiting.
    at_once = settings.model_copy(update={"settle_s": 0})
    files = WatchedFolder(at_once, ProcessedFiles(Path(os.devnull))).complete_files()
    specs = [
        ChannelSpec(each.name, each.modality, each.kind, each.column, each.unit) for each in settings.channels
    ]
    failure = None
    for file in files[:-3:-1]:  # the very newest may still be being written
        try:
            blocks = zip(
                range(6), stream_channels(settings.path / file.name, specs, settings.rate_hz), strict=False
            )
            loudest = max(
                (block for _, block in blocks), key=lambda block: np.abs(block[0].values()).sum(), default=[]
            )
        except ToolwearError as error:
            failure = failure or error
            continue
        scaled = zip(loudest, settings.channels, strict=False)
        return file.name, [replace(channel, scale=channel.scale * each.scale) for channel, each in scaled]
    if failure:
        raise failure
    return None
