"""A shop whose tools wear out at their own pace, show it in their force, and get measured."""

import msgspec

from tests.support.shop import Shop, tracker_bundle
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.shop.learning.registry import Registry
from toolwear.store.models import Target

MILL, END_MILL = Target("machine", "mill"), Target("tool_type", "End mill")
RATES_UM_MIN = (4.5, 10.0, 6.0, 12.0, 7.5, 5.0, 9.0, 14.0)


class LearningShop(Shop):
    def __init__(self, database, folder, **settings):
        super().__init__(database, data_folder=folder, **settings)
        self.folder = folder
        self.registry = Registry(self.plant, database, "ann")

    def model(self, name, tracker=None, **card):
        """Each name gives another version."""
        bundle = load_bundle(tracker_bundle(self.folder / name))
        bundle = Bundle.of(msgspec.structs.replace(bundle.card, **card), tracker=tracker or bundle.tracker)
        self.registry.add(bundle)
        return bundle.version

    def wear_out(self, rate_um_min, measured_at=(3, 6, 9), pocket="1", gauge_offset_um=0.0, new=True):
        """Nine segments of three minutes. Returns the measurements' entries."""
        messages, measurements = self.feed.event("replacement", pocket) if new else [], []
        for number in range(1, 10):
            wear_um = 30 + 3 * number * rate_um_min
            messages += self.feed.cut(pocket, 3.0, level=100 + (wear_um - 30) / 5)
            if number in measured_at:
                measurements.append(
                    (wear_um + gauge_offset_um, self.feed.time - (self.feed.time.resolution * 1000))
                )
        self.cycle(messages)
        entries = [
            self.register.measure("mill", pocket, wear_um, time, confirmed=True)
            for wear_um, time in measurements
        ]
        self.cycle()
        return entries
