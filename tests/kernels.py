"""Older systems, simulated: every Python that is started finds some of Landlock missing."""

import os

_PATCH = """
import py_landlock, pyseccomp
def create_ruleset(asked, real=py_landlock.create_ruleset):
    if asked.handled_access_fs >> {file_rights} or asked.scoped and not {scopes}:
        raise py_landlock.RulesetError("unknown access, or unknown scope")
    return real(asked)
py_landlock.create_ruleset = create_ruleset
"""
_OLD_LIBSECCOMP = """
def resolve_syscall(arch, name, real=pyseccomp.resolve_syscall):
    return -1 if real(arch, name) >= 424 else real(arch, name)
pyseccomp.resolve_syscall = resolve_syscall
"""
_LISTENER_TAKEN = """
import ctypes, os
if not os.environ.get("LISTENER_TAKEN"):
    os.environ["LISTENER_TAKEN"] = "by an ancestor"
    taken = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    taken.add_rule(pyseccomp.NOTIFY, "swapoff")
    taken.load()
"""
KERNELS = {
    "this": "",
    "5.13": _PATCH.format(file_rights=13, scopes=False) + _OLD_LIBSECCOMP,
    "6.1": _PATCH.format(file_rights=14, scopes=False),
    "rhel-9": _PATCH.format(file_rights=16, scopes=False),  # its version promises scopes
    "wsl-mirrored": _PATCH.format(file_rights=13, scopes=False) + _LISTENER_TAKEN,
    "no-landlock": _PATCH.format(file_rights=0, scopes=False),
    "unenforced": "import py_landlock; py_landlock.restrict_self = lambda *_: None",
}


def simulated(kernel, folder):
    """The environment variables that bring it about."""
    site = folder / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(KERNELS[kernel])
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))}
