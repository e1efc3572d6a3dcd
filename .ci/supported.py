"""Refuses a Python or a system for which the pinned packages have no wheels.

`make` runs this before it installs anything, so it must work on old Pythons too.
"""

import platform
import sys
import sysconfig

PYTHON = "3.15"
SYSTEMS = "Linux with glibc 2.28 or later on x86-64 or Arm64, or macOS 14 or later on Apple silicon"


def _is_at_least(version: str, *least: int) -> bool:
    return bool(version) and tuple(map(int, version.split(".")[:2])) >= least


def _has_wheels() -> bool:
    if platform.system() == "Darwin":
        return platform.machine() == "arm64" and _is_at_least(platform.mac_ver()[0], 14)
    library, version = platform.libc_ver()
    is_recent = library == "glibc" and _is_at_least(version, 2, 28)
    return is_recent and platform.machine() in ("x86_64", "aarch64")


def main() -> None:
    kind, version = platform.python_implementation(), platform.python_version()
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        kind = "free-threaded " + kind
    if kind != "CPython" or version.rpartition(".")[0] != PYTHON:
        sys.exit(
            f"tokclaims needs CPython {PYTHON}, and this is {kind} {version}. "
            f"Name another: make PYTHON=python{PYTHON}"
        )
    if not _has_wheels():
        remedy = " On Windows, use WSL." if platform.system() == "Windows" else ""
        sys.exit(f"tokclaims needs {SYSTEMS}. This is {platform.platform()}.{remedy}")


if __name__ == "__main__":
    main()
