"""Reading recordings. A format's library is imported when a file of that format is opened."""

from toolwear.files.recordings.formats import is_recording
from toolwear.files.recordings.reading import describe_recording, read_channels, stated_units, stream_channels

__all__ = ["describe_recording", "is_recording", "read_channels", "stated_units", "stream_channels"]
