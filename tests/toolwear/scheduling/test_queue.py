from zoneinfo import ZoneInfo

import pytest

from tests.support.scheduling import at
from tests.support.sheets import read_jobs
from toolwear.core.errors import ToolwearError
from toolwear.scheduling.records import Job

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    [
        "machine,program,parts,start,minutes_per_part\nmill,0012,40,,\nmill,O2,5,2027-01-14 07:00,2.5\n",
        "Week 2\n\nParts;Machine;Program;Start;Minutes per part\n"
        "40;mill;0012;;\n\n5;mill;O2;14.01.2027 07:00;2,5",
    ],
)
def test_a_queue_reads_the_same_however_it_was_saved(text):
    assert read_jobs(text.encode(), BERLIN) == (Job("mill", "0012", 40), Job("mill", "O2", 5, at(246), 2.5))


@pytest.mark.parametrize("row", ["mill,O1,", "mill,O1,-3", "mill,O1,many", ",O1,3"])
def test_a_wrong_job_is_refused_with_its_line(row):
    with pytest.raises(ToolwearError, match="line 2"):
        read_jobs(f"machine,program,parts\n{row}\n".encode(), BERLIN)
