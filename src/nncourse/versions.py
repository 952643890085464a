"""The versions that decide what a notebook computes."""

import sys
from importlib.metadata import version

LIBRARIES = ("nncourse", "numpy", "scipy", "scikit-learn", "pandas", "matplotlib")


def installed_versions() -> dict[str, str]:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"python": python} | {name: version(name) for name in LIBRARIES}


def differences(wanted: dict[str, str]) -> list[str]:
    """One phrase for each version here that is not the wanted one."""
    here = installed_versions()
    return [
        f"{name} is {here.get(name)}, not {due}"
        for name, due in wanted.items()
        if here.get(name) != due
    ]
