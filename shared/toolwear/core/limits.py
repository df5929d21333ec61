"""Limits that the plant file, messages, files and the register all keep to."""

MAX_CHANNELS = 64
MAX_RATE_HZ = 10e6
MAX_NAME_LENGTH = 200
MAX_NOTE_CHARACTERS = 2000
