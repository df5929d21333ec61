from datetime import UTC, datetime, timedelta

import pytest

from tests.support.scheduling import DAY_SHIFT, DAYS_ONLY, LIGHTS_OUT, at, plant_with
from toolwear.core.errors import ToolwearError
from toolwear.plant.file import load_plant
from toolwear.scheduling.calendar import Calendar
from toolwear.scheduling.slots import slots_from


def calendar_of(settings=None, timezone="UTC"):
    plant = plant_with(settings, timezone)
    return Calendar(plant.calendar, plant.timezone)


def test_the_default_calendar_never_stops():
    (span,) = calendar_of().running((), at(0), at(24 * 7))
    assert span.start <= at(0) and span.end >= at(24 * 7)


def test_a_break_is_run_through_but_not_staffed():
    calendar = calendar_of(DAYS_ONLY)
    assert [(s.start, s.end) for s in calendar.staffed(at(0), at(24), 1)] == [
        (at(6), at(12)),
        (at(13), at(18)),
    ]
    assert [(s.start, s.end) for s in calendar.running((), at(0), at(24))] == [(at(6), at(18))]


@pytest.mark.parametrize(("day", "hours"), [((2027, 3, 27), 7), ((2027, 10, 30), 9), ((2027, 6, 5), 8)])
def test_a_night_shift_follows_the_clock_change(day, hours):
    evening = datetime(*day, 22, tzinfo=UTC)
    (night,) = calendar_of(timezone="Europe/Berlin").shifts(evening, evening + timedelta(hours=1))
    assert (night.name, night.length_min) == ("Night", hours * 60)


def test_nothing_starts_on_a_holiday_but_the_night_before_runs_into_it():
    calendar = calendar_of(LIGHTS_OUT | {"holidays": ["2027-01-05"]})
    running = calendar.running(calendar.unattended_periods("mill"), at(0), at(50 + 6))
    assert [(s.start, s.end) for s in running] == [(at(6), at(30)), (at(54), at(66))]


def test_overlapping_shifts_add_their_crews():
    shifts = [{"start": "6:00", "end": "14:00", "technicians": 2}, {"start": "13:00", "end": "24:00"}]
    staffed = calendar_of({"shifts": shifts}).staffed(at(1), at(24), 1)
    assert [(s.end, s.technicians) for s in staffed] == [(at(13), 2), (at(14), 3), (at(24), 1)]


def test_hours_are_unattended_only_for_the_named_machines_and_outside_shifts():
    calendar = calendar_of(
        DAYS_ONLY | {"unattended": [{"start": "17:00", "end": "23:00", "machines": ["a"]}]}
    )
    assert calendar.unattended_periods("b") == ()
    (night,) = calendar.unattended(calendar.unattended_periods("a"), at(0), at(24))
    assert (night.start, night.end) == (at(18), at(23))


def test_slots_stay_put_as_time_passes():
    plant = plant_with({"shifts": [{"start": "06:10", "end": "14:00"}]})
    calendar = Calendar(plant.calendar, plant.timezone)
    first, _ = slots_from(calendar, plant.schedule, at(6.2), 8)
    later, _ = slots_from(calendar, plant.schedule, at(9.1), 8)
    assert {s for s in first if s.end > at(9.1)} <= set(later)


def test_on_friday_evening_the_horizon_starts_on_monday():
    plant = plant_with(DAYS_ONLY)
    slots, after = slots_from(Calendar(plant.calendar, plant.timezone), plant.schedule, at(4 * 24 + 19), 8)
    assert (slots[0].start, after) == (at(7 * 24 + 6), at(8 * 24 + 6))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[calendar.shifts]]\nstart = 6\nend = "14:00"', "time of day"),
        ('[[calendar.shifts]]\nstart = "06:00"\nend = "14:00"\ndays = ["workday"]', "days"),
        ('[[calendar.shifts]]\nstart = "06:00+01:00"\nend = "14:00"', "offset"),
        ('[[calendar.shifts]]\nstart="06:00"\nend="14:00"\nbreaks=[{start="15:00", end="15:30"}]', "break"),
        ('[[calendar.unattended]]\nstart = "22:00"\nend = "06:00"', "shifts"),
        ("[schedule]\nhorizon_h = 168\nslot_min = 5", "slots"),
    ],
)
def test_a_wrong_calendar_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "plant.toml").write_text(text)
    with pytest.raises(ToolwearError, match=cause):
        load_plant(tmp_path / "plant.toml")


def test_days_are_taken_as_people_spell_them():
    plant = plant_with({"shifts": [DAY_SHIFT | {"days": ["Monday", "TUE"]}]})
    assert plant.calendar.shifts[0].days == ("mon", "tue")
