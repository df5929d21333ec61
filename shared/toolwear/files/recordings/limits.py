"""What a recording must keep to."""

MAX_COLUMNS = 4096
MAX_LINE_BYTES = 2**18
MAX_SKIPPED_LINES = 100_000
MAX_UNPACKED_BYTES = 8 * 2**30
"""A compressed file that is streamed."""
MAX_REPEATED_BYTES = 2**30
"""What a file may unpack to at over TIGHT_RATIO to 1, unless it is sound whose header states that length."""
TIGHT_RATIO = 100
MAX_REPEATED_SEEKABLE_BYTES = 384 * 2**20
"""Lower, because damage in a format that is read out of order shows only once all is unpacked."""
MAX_HELD_BYTES = 2**30
"""Whatever must be in memory at once."""
BLOCK_BYTES = 4 * 2**20
PART_BYTES = 96 * 2**20
"""The samples that are split into windows together."""
