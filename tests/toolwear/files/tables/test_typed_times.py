from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest

from toolwear.files.tables.times import typed_moment

BERLIN = ZoneInfo("Europe/Berlin")
at = datetime.fromisoformat


@pytest.mark.parametrize(
    ("now", "typed", "ahead", "meant"),
    [
        ("2027-10-31 02:10+01:00", time(2, 50), False, "2027-10-31 02:50+02:00"),
        ("2027-10-31 02:10+01:00", time(2, 5), False, "2027-10-31 02:05+01:00"),
        ("2027-10-31 02:10+01:00", at("2027-10-31 02:50"), False, "2027-10-31 02:50+02:00"),
        ("2027-10-31 02:10+01:00", time(2, 50), True, "2027-10-31 02:50+01:00"),
        ("2027-10-31 02:50+02:00", time(2, 10), True, "2027-10-31 02:10+01:00"),
        ("2027-10-31 02:50+02:00", at("2027-10-31 02:10"), True, "2027-10-31 02:10+01:00"),
        ("2027-10-31 06:00+01:00", time(22), False, "2027-10-30 22:00+02:00"),
        ("2027-03-28 01:58+01:00", time(3, 1), False, "2027-03-28 03:01+02:00"),
        ("2027-01-04 23:58+01:00", time(0, 1), False, "2027-01-05 00:01+01:00"),
        ("2027-01-04 12:00+01:00", at("2027-01-04 06:00+00:00"), False, "2027-01-04 07:00+01:00"),
    ],
)
def test_a_typed_time_is_the_nearest_moment_that_it_can_mean(now, typed, ahead, meant):
    assert typed_moment(typed, BERLIN, at(now), ahead=ahead) == at(meant)


def test_a_time_that_no_clock_showed_is_refused():
    with pytest.raises(ValueError, match="skipped"):
        typed_moment(time(2, 30), BERLIN, at("2027-03-28 03:10+02:00"))
