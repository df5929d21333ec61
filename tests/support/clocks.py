"""A wrong clock for a gateway's process, which reads the time of day only through `time.time`."""

import os

_PATCH = """
import pathlib, time
true_time, ahead = time.time, pathlib.Path(__file__).with_name("ahead_s")
time.time = lambda: true_time() + float(ahead.read_text())
"""


class WrongClock:
    """Start the process with `env`. `set` takes effect at once."""

    def __init__(self, folder, ahead_s):
        self._folder = folder / "clock"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_PATCH)
        paths = [str(self._folder), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = {"PYTHONPATH": os.pathsep.join(paths)}
        self.set(ahead_s)

    def set(self, ahead_s):
        self.ahead_s = ahead_s
        (self._folder / "next").write_text(str(ahead_s))
        (self._folder / "next").replace(self._folder / "ahead_s")
