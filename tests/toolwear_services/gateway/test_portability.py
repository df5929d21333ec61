"""The gateway, `init` and `doctor` must install without torch, and on Windows."""

import ast
import importlib.util
from pathlib import Path

import grimp
import pytest

TRAINING = {"torch", "sklearn", "onnx", "onnxscript", "matplotlib", "xgboost"}
UNIX_MODULES = {
    "fcntl",
    "grp",
    "posix",
    "pty",
    "pwd",
    "readline",
    "resource",
    "syslog",
    "termios",
    "tty",
    "uvloop",
}
UNIX_NAMES = {
    *(
        "fork",
        "forkpty",
        "getuid",
        "geteuid",
        "getgid",
        "killpg",
        "setsid",
        "mkfifo",
        "nice",
        "uname",
        "chown",
    ),
    *("statvfs", "fdatasync", "pread", "pwrite", "writev", "posix_fallocate", "posix_fadvise", "sysconf"),
    *("sched_getaffinity", "getloadavg", "O_DIRECTORY", "O_NONBLOCK", "O_CLOEXEC", "AF_UNIX", "tzset"),
    *("SIGKILL", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGPIPE", "SIGQUIT", "alarm", "setitimer"),
    *("add_signal_handler", "clock_gettime"),
}


@pytest.fixture(scope="module")
def reached():
    """Every module that they may import, inside functions too."""
    graph = grimp.build_graph("toolwear", "toolwear_services", include_external_packages=True, cache_dir=None)
    starts = graph.find_descendants("toolwear_services.gateway")
    starts |= {f"toolwear_services.cli.commands.{name}" for name in ("gateway", "init", "doctor")}
    modules = starts.union(*map(graph.find_upstream_modules, starts))
    assert {"paho", "asyncua", "sounddevice", "kafka"} <= modules
    return modules


def test_nothing_of_the_train_extra_is_imported(reached):
    assert not reached & TRAINING


def test_nothing_that_windows_lacks_is_used(reached):
    assert not reached & UNIX_MODULES
    own = [name for name in reached if name.startswith("toolwear")]
    used = {
        (name, node.attr if isinstance(node, ast.Attribute) else node.name)
        for name in own
        for node in ast.walk(ast.parse(Path(importlib.util.find_spec(name).origin).read_bytes()))
        if isinstance(node, ast.Attribute | ast.alias)
    }
    used.remove(("toolwear.core.clock", "clock_gettime"))  # only where sys.platform has it
    assert not {(module, name) for module, name in used if name in UNIX_NAMES}
