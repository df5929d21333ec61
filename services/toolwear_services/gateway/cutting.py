"""Telling cutting from idling and air moves, a tenth of a second at a time.

Where in doubt it says cutting: time that is left out would make a tool look younger than it is.
"""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from statistics import median_high

import msgspec
import numpy as np

from toolwear.core.vocabulary import Modality
from toolwear.plant.machines import CuttingSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway.inputs import Values

TICKS_PER_S = 10
LOOKAHEAD_TICKS = 2  # levels are the median of the ticks on both sides, which ignores a knock or a word
_CUTTING_RISE_DB = 4.5
_SHARE_OF_SWING = 0.3  # where cutting is far above the floor, so must a level be
_AIR_RISE_DB = 2.5
_TELLING_RISE_DB = 6.0
_FLOOR_MINUTES = 20
_STEADY_MINUTES = 6
_AIR_TICKS = 40
_FEWEST_AIR_TICKS = 3
_SPEED_BAND = math.log(1.1)
_MOST_REMEMBERED = 2000
_SLOWEST_SPINDLE_RPM = 10.0
# Force rises only with contact, the next three also with the spindle, and sound also with the next machine.
_TRUST: Mapping[Modality, int] = {
    "force": 3,
    "acoustic_emission": 2,
    "current": 2,
    "vibration": 2,
    "sound": 1,
}


class Quiet(msgspec.Struct):
    """What has been learnt about one channel, in decibels. Kept from run to run."""

    minutes: list[tuple[float, float]] = []  # the quietest and the loudest second of each recent minute
    ticks: int = 0  # into the latest minute
    telling: bool = False  # it has been clearly above its floor
    air: dict[int, list[float]] = {}  # by spindle speed: recent levels while not feeding
    telling_for: dict[str, bool] = {}  # by tool and spindle speed: it has been clearly above the air level

    @property
    def floor_db(self) -> float:
        return min(lowest for lowest, _ in self.minutes)

    @property
    def minute_ticks(self) -> int:
        """A steady minute lasts longer, or the floor would be forgotten during one long cut."""
        lowest, highest = self.minutes[-1]
        return 60 * TICKS_PER_S * (1 if highest - lowest > _CUTTING_RISE_DB else _STEADY_MINUTES)

    @property
    def swing_db(self) -> float:
        """How far it usually moves within a minute."""
        return median_high([highest - lowest for lowest, highest in self.minutes] or [0.0])


def level_db(channel: Channel) -> float | None:
    """A waveform's RMS about its mean, or a level channel's mean. None for a dead or absurd one."""
    values = channel.samples.astype(np.float32)
    with np.errstate(all="ignore"):
        mean = values.sum() / len(values)
        if channel.kind == "level":
            level = abs(float(mean))
        else:
            values -= mean
            level = math.sqrt(np.einsum("i,i", values, values) / len(values))
    level *= abs(channel.scale)
    return 20 * math.log10(level) if 0 < level < 1e15 else None


class _Gauge:
    def __init__(self, modality: Modality, quiet: Quiet) -> None:
        self.trust, self.quiet = _TRUST.get(modality, 0), quiet
        self.level_db: float | None = None
        self._recent: deque[float | None] = deque(maxlen=TICKS_PER_S)
        self._rising_key, self._ticks_risen = "", 0

    def hear(self, level: float | None) -> None:
        self._recent.append(level)
        around = [each for each in list(self._recent)[-2 * LOOKAHEAD_TICKS - 1 :] if each is not None]
        self.level_db = median_high(around) if len(around) > LOOKAHEAD_TICKS else None
        if (second := self._second_db()) is None:
            return
        quiet = self.quiet
        if not quiet.minutes or quiet.ticks >= quiet.minute_ticks:
            quiet.minutes, quiet.ticks = [*quiet.minutes[-_FLOOR_MINUTES:], (second, second)], 0
        quiet.ticks += 1
        quiet.telling = quiet.telling or abs(second - quiet.floor_db) > _CUTTING_RISE_DB
        lowest, highest = quiet.minutes[-1]
        quiet.minutes[-1] = min(lowest, second), max(highest, second)

    def above_floor(self, tool: str | None) -> float | None:
        """Positive for cutting, and the weightier the further this channel swings.

        None until it has shown cutting: for this tool, where one is given.
        """
        quiet = self.quiet
        if self.level_db is None or not quiet.minutes:
            return None
        swing_db = quiet.swing_db
        threshold_db = quiet.floor_db + max(_CUTTING_RISE_DB, _SHARE_OF_SWING * swing_db)
        telling = quiet.telling if tool is None else self._has_risen(tool, threshold_db)
        if self.level_db > threshold_db:
            return 1 + swing_db
        return -1 - swing_db if telling else None

    def learn_air(self, band: int) -> None:
        if self.level_db is not None:
            self.quiet.air[band] = [*self.quiet.air.get(band, [])[1 - _AIR_TICKS :], round(self.level_db, 1)]

    def above_air(self, tool: str, band: int) -> float | None:
        """Positive for cutting. None until this tool's cutting has shown here: a light cut may not."""
        heard = [self.quiet.air.get(each, []) for each in (band, 0)]
        levels = next((each for each in heard if len(each) >= _FEWEST_AIR_TICKS), None)
        if self.level_db is None or levels is None:
            return None
        air_db = sorted(levels)[len(levels) // 4]
        telling = self._has_risen(f"{tool} {band}", air_db + _TELLING_RISE_DB)
        return self.level_db - air_db - _AIR_RISE_DB if telling else None

    def _has_risen(self, key: str, threshold_db: float) -> bool:
        risen = self.quiet.telling_for
        above = self.level_db is not None and self.level_db > threshold_db
        self._ticks_risen = self._ticks_risen + 1 if above and key == self._rising_key else 0
        self._rising_key = key
        if self._ticks_risen == TICKS_PER_S:
            risen[key] = True
            if len(risen) > _MOST_REMEMBERED:
                del risen[next(iter(risen))]
        return key in risen

    def _second_db(self) -> float | None:
        levels = [each for each in self._recent if each is not None]
        return median_high(levels) if len(levels) == TICKS_PER_S else None


class CuttingJudge:
    def __init__(self, settings: CuttingSettings, learnt: dict[str, Quiet]) -> None:
        self._settings, self._learnt = settings, learnt
        self._gauges: dict[str, _Gauge] = {}

    def listens_to(self, channel: Channel) -> bool:
        chosen = self._settings.channel
        return channel.name == chosen if chosen else channel.modality in _TRUST

    def hear(self, channel: Channel, level: float | None) -> None:
        """Once a tick for each channel, LOOKAHEAD_TICKS ahead of the tick that is judged next."""
        if channel.name not in self._gauges:
            quiet = self._learnt.setdefault(channel.name, Quiet())
            self._gauges[channel.name] = _Gauge(channel.modality, quiet)
        self._gauges[channel.name].hear(level)

    def hear_all(self, channels: Iterable[Channel]) -> None:
        for channel in filter(self.listens_to, channels):
            for tick in range(int(channel.duration_s * TICKS_PER_S)):
                part = channel.between(tick / TICKS_PER_S, (tick + 1) / TICKS_PER_S)
                if len(part.samples):
                    self.hear(channel, level_db(part))

    def verdict(self, values: Values, tool: str) -> bool | None:
        """None where neither the controller nor a signal tells."""
        settings, gauges = self._settings, self._gauges.values()
        feeding, spindle_rpm = _feeding(values, settings), values.get("spindle_rpm")
        band = round(math.log(max(spindle_rpm or 0, 1)) / _SPEED_BAND)
        if feeding is False:
            for gauge in gauges:
                gauge.learn_air(band)
            return False
        running = True if feeding or spindle_rpm or values.get("execution") == "active" else None
        if settings.above is not None:
            levels = [gauge.level_db for gauge in gauges if gauge.level_db is not None]
            return levels[0] > 20 * math.log10(settings.above) if levels else running
        if feeding:
            # A smooth cut can be no louder than the spindle, so sound does not overrule a feed.
            sure = [gauge for gauge in gauges if gauge.trust > _TRUST["sound"] or settings.channel]
            votes = _most_trusted((gauge.trust, gauge.above_air(tool, band)) for gauge in sure)
            return max(votes, default=1) > 0
        votes = _most_trusted((gauge.trust, gauge.above_floor(tool if running else None)) for gauge in gauges)
        return sum(votes) >= 0 if votes else running


def adopt_floors(learnt: dict[str, Quiet], heard: Mapping[str, Quiet]) -> None:
    """Only from a recording that holds two levels: a steady one may be all cutting."""
    for name, quiet in heard.items():
        if quiet.telling:
            earlier = learnt[name].minutes[1 - _FLOOR_MINUTES // 2 :] if name in learnt else []
            learnt[name] = Quiet([*earlier, (quiet.floor_db, quiet.floor_db + quiet.swing_db)], telling=True)


def _feeding(values: Values, settings: CuttingSettings) -> bool | None:
    """Whether the controller's values fit cutting. None where they do not tell."""
    rpm, feed, load = values.get("spindle_rpm"), values.get("feed_mm_min"), values.get("load_percent")
    loaded = None
    if load is not None and settings.load_above_percent is not None:
        loaded = load > settings.load_above_percent
    if (
        values.get("execution") == "stopped"
        or values.get("rapid")
        or loaded is False
        or (rpm is not None and rpm < _SLOWEST_SPINDLE_RPM)
        or (feed is not None and not 0 < feed < settings.rapid_mm_min)
    ):
        return False
    return True if loaded or feed is not None else None


def _most_trusted(votes: Iterable[tuple[int, float | None]]) -> list[float]:
    cast = [(trust, vote) for trust, vote in votes if vote is not None]
    best = max((trust for trust, _ in cast), default=0)
    return [vote for trust, vote in cast if trust == best]
