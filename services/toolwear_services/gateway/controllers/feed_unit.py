"""Noticing an adapter that declares mm/s, as MTConnect demands, and passes on the controller's mm/min."""

import msgspec

_RAPID_MM_S = 250.0
_IMPOSSIBLE_MM_S = 200_000 / 60
_LONGEST_RAPID_MM = 6000.0
_JUDGED_AFTER_S = 1800.0
_REMEMBERED_S = 14_400.0


class FeedEvidence(msgspec.Struct):
    """What the feeds of running programs have shown. All of them are taken as mm/s here."""

    is_per_minute: bool = False
    has_fractions: bool = False
    has_impossible: bool = False
    has_rapids: bool = False  # fast moves that ended as soon as a rapid does
    fast_mm: float = 0.0  # of the present move
    fast_s: float = 0.0
    slow_s: float = 0.0

    def add(self, feed: float, duration_s: float) -> None:
        """A feed that has held for so long."""
        feed = abs(feed)
        if not (feed.is_integer() or self.has_fractions):
            self.has_fractions, self.is_per_minute = True, False
        self.has_impossible |= feed > _IMPOSSIBLE_MM_S
        if feed >= _RAPID_MM_S:
            self.fast_mm += feed * duration_s
            self.fast_s += duration_s
        else:
            self.has_rapids |= self.fast_mm > 0
            self.fast_mm = 0.0
            self.slow_s += duration_s if feed else 0.0
        moving_s = self.fast_s + self.slow_s
        if not self.has_fractions:
            # Controllers count whole mm/min, which leave fractions when they are turned into mm/s.
            self.is_per_minute |= self.has_impossible or self.fast_mm > _LONGEST_RAPID_MM
        elif moving_s >= _JUDGED_AFTER_S:
            # One wild value proves nothing here: a rotary axis gives such feeds on a mill-turn.
            least_share = 0.5 if self.is_per_minute else 0.75
            self.is_per_minute = self.has_impossible and self.fast_s > least_share * moving_s
        if moving_s > _REMEMBERED_S:
            self.fast_s, self.slow_s = self.fast_s / 2, self.slow_s / 2

    def mm_min(self, feed: float) -> float | None:
        """None for the first fast move, which may yet prove to be a cut, so that its time is counted."""
        if self.is_per_minute:
            return feed
        in_doubt = abs(feed) >= _RAPID_MM_S and not (self.has_fractions or self.has_rapids)
        return None if in_doubt else feed * 60
