"""Fetches the programs that the tests need, once. `python -m infra.downloads` fetches them all."""

import ctypes.util
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "toolwear"
_POM = Path(__file__).parent / "kafka" / "pom.xml"


@cache
def docker_answers() -> bool:
    return _succeeds("docker", "info") and _succeeds("docker", "compose", "version")


def kafka_jars() -> Path:
    def fetch(folder: Path) -> None:
        _install(_missing(java="default-jre-headless", mvn="maven"))
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", _POM, *goal], check=True)

    return _cached(f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}", fetch)


def timescale_root() -> Path:
    """A Debian 13 tree to chroot into, since older releases have no TimescaleDB."""
    return _debian_tree("timescale-trixie", "postgresql-17", "postgresql-17-timescaledb")


def compose_command() -> list[str]:
    """Compose 2 or later. It checks a file without an engine."""
    if _succeeds("docker", "compose", "version"):
        return ["docker", "compose"]
    if shutil.which("micromamba"):

        def fetch(folder: Path) -> None:
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder)]
            subprocess.run([*create, "--channel", "conda-forge", "docker-compose"], check=True)

        return [str(_cached("compose", fetch) / "bin" / "docker-compose")]

    tree = _debian_tree("compose-trixie", "docker-compose")
    return [str(tree / "usr/libexec/docker/cli-plugins/docker-compose")]


def chromium() -> str | None:
    """The browser on the PATH. The tests open no window, so the headless one is enough."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


def install_test_programs() -> None:
    packages = _missing(mosquitto="mosquitto", openssl="openssl", nginx="nginx-light")
    if not chromium():
        # The console's style sheet names this font, and a test measures the layout.
        packages += ["chromium-headless-shell", "fonts-liberation"]
    if not ctypes.util.find_library("portaudio"):
        packages.append("libportaudio2")
    if sys.platform == "linux" and not ctypes.util.find_library("atomic"):
        packages.append("libatomic1")  # for playwright's own Node.js
    _install(packages)


def _debian_tree(name: str, *packages: str) -> Path:
    def fetch(folder: Path) -> None:
        _install(_missing(debootstrap="debootstrap"))
        include = f"--include={','.join(packages)}"
        subprocess.run(["debootstrap", "--variant=minbase", include, "trixie", folder], check=True)
        # Nothing is installed there later, so the downloaded packages and their index can go.
        subprocess.run(["chroot", folder, "apt-get", "distclean"], check=True)

    return _cached(name, fetch)


def _missing(**package_of_program: str) -> list[str]:
    return [package for program, package in package_of_program.items() if not shutil.which(program)]


def _install(packages: list[str]) -> None:
    if not packages:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise SystemExit(
            f"The tests need these packages: {', '.join(packages)}. Install them, then try again."
        )
    subprocess.run(["apt-get", "update", "--quiet"], check=False)  # one stale source need not stop us
    # Chromium recommends much of a desktop, printer tools included.
    install = ["apt-get", "install", "--yes", "--quiet", "--no-install-recommends", *packages]
    subprocess.run(install, check=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def _cached(name: str, fetch: Callable[[Path], None]) -> Path:
    folder, finished = CACHE / name, CACHE / f"{name}.finished"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            finished.touch()
    return folder


def _succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


if __name__ == "__main__":
    install_test_programs()
    compose_command()
    if not docker_answers():
        kafka_jars()
        timescale_root()
