from datetime import timedelta

from tests.support.messages import START
from toolwear.core.names import FormerName, Names
from toolwear.core.register import Mounting
from toolwear.plant.archive import ArchiveSettings
from toolwear.shop.archive.files import ArchivedWindow, pocket_key, segment_key
from toolwear.shop.archive.retention import LivesToKeep, unwanted


def at(minute):
    return START + timedelta(minutes=minute)


def listing(minutes):
    pocket = pocket_key("mill", "7")
    return [
        ArchivedWindow(str(n), "sensors", at(n), pocket, segment_key("mill", "c", n, "sensors"), 1000)
        for n in minutes
    ]


def kept(contents, lives, **settings):
    gone = unwanted(contents, lives, ArchiveSettings(**settings))
    return [int(one.path) for one in contents if one not in gone]


def test_a_long_life_keeps_a_bounded_sample_from_end_to_end_with_its_labelled_windows():
    lives = LivesToKeep([Mounting("mill", "7", START, 1)], {1: [at(333.5)]})
    sample = kept(listing(range(1000)), lives)
    assert len(sample) == 64 and {0, 333, 999} <= set(sample)
    assert {minute // 125 for minute in sample} == set(range(8))


def test_a_window_that_was_sent_under_a_former_name_keeps_its_label():
    names = Names([FormerName("machine", "mill", "haas", 9, "ann", START)])
    lives = LivesToKeep([Mounting("haas", "7", START, 1)], {1: [at(10.5)]}, names)
    assert kept(listing(range(60)), lives, budget_gb=2e-6) == [10]


def test_tidying_on_the_way_keeps_the_same_sample_as_tidying_once():
    lives, sample = LivesToKeep([Mounting("mill", "7", START, 1)], {}), []
    for start in range(0, 1000, 50):
        sample = kept(listing([*sample, *range(start, start + 50)]), lives)
    assert sample == kept(listing(range(1000)), lives)


def test_a_short_budget_drops_unmeasured_lives_before_an_older_measured_one():
    lives = LivesToKeep(
        [Mounting("mill", "7", START, 1, at(20)), Mounting("mill", "7", at(40), 3)], {1: [at(10.5)]}
    )
    assert kept(listing(range(60)), lives, budget_gb=45e-6) == [*range(20), *range(40, 60)]
    assert kept(listing(range(60)), lives, budget_gb=24e-6) == [*range(20), 59]
    assert kept(listing(range(60)), lives, budget_gb=2e-6) == [10]


def test_a_second_window_of_a_segment_goes():
    first, later = listing([0, 1])
    later = later._replace(segment_key=first.segment_key)
    assert unwanted([first, later], LivesToKeep([], {}), ArchiveSettings()) == [later]
