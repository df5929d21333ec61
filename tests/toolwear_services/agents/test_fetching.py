import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from toolwear_services.agents.fetching import CheckedRecords


def record_batch(value):
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**20)
    builder.append(0, timestamp=None, key=b"mill", value=value, headers=[])
    return bytes(builder.build())


def values_in(data):
    records = CheckedRecords(data)
    while records.has_next():
        yield from (record.value for record in records.next_batch())


def test_whole_batches_are_read_and_one_cut_off_by_the_fetch_is_left():
    data = record_batch(b"first") + record_batch(b"second" * 999) + record_batch(b"third")[:-1]
    assert list(values_in(data)) == [b"first", b"second" * 999]


@pytest.mark.parametrize("place", [17, 21, 70, -1])
def test_a_flipped_bit_never_reaches_an_inference(place):
    damaged = bytearray(record_batch(b"samples" * 99))
    damaged[place] ^= 1
    values = values_in(record_batch(b"first") + bytes(damaged))
    assert next(values) == b"first"
    with pytest.raises(CorruptRecordException):
        next(values)
