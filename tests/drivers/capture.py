"""Intel's GPU driver with no GPU: getting it, and the variables that put it in capture mode.

    python tests/drivers/capture.py DRIVER MODEL [PYTHON'S ARGUMENTS]

In that mode the driver lists a GPU of the model named, and builds, allocates, checks arguments and
submits as for a real one. It executes nothing, so every result is garbage and no wait takes time.

DRIVER is `distribution`, the one in this machine's apt sources, or `current`, Debian unstable's.
Each is unpacked in a folder of the user's cache; nothing is installed, and root is not needed.
"""

import asyncio
import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dpx-drivers")
LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "1.21.2"

# By driver: the variables of the mode, and each model's. Slices x sub-slices x units is the size.
MODES = {
    "distribution": "SetCommandStreamReceiver=1 AUBDumpCaptureFileName=/dev/null",
    "current": "SetCommandStreamReceiver=5 UseBindlessMode=0 UseExternalAllocatorForSshAndDsh=0 "
    "EnableTimestampWaitForEvents=0 EnableTimestampWaitForQueues=0",  # none is ever written
}
MODELS = {
    "distribution": {
        "tgllp": "ForceDeviceId=9a49",
        "dg2": "HardwareInfoOverride=8x4x16 ForceDeviceId=56a0 EnableLocalMemory=1",
    },
    "current": {
        "bmg": "HardwareInfoOverride=5x4x8",
        "lnl": "HardwareInfoOverride=2x4x8",
        "mtl": "HardwareInfoOverride=2x4x16",
        "dg2": "HardwareInfoOverride=8x4x16",
        "pvc": "HardwareInfoOverride=4x4x8",
    },
}


def once(name, make):
    """Return the cache's folder of that name, which `make` fills if no process has yet."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


def loader(version=LOADER):
    """Return the folder of conda-forge's Level Zero loader and its layers."""

    async def install(folder):
        spec = f"level-zero =={version}"
        present = rattler.VirtualPackage.detect()
        solved = await rattler.solve(["conda-forge"], [spec], virtual_packages=present)
        # Without conda's libstdc++, which would hide the machine's.
        alone = [record for record in solved if record.name.normalized == "level-zero"]
        await rattler.install(alone, folder / "prefix", show_progress=False)

    return once(f"loader-{version}", lambda folder: asyncio.run(install(folder))) / "prefix/lib"


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Apt:
    """apt with lists and downloads of its own, which unpacks packages in a folder."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "apt"
        self.options = {"Debug::NoLocking": "1", "Dir::Cache": self.state}
        self.options["Dir::State::Lists"] = self.state / "lists"
        for part in "lists", "archives":
            (self.state / part / "partial").mkdir(parents=True)
        self.run("update")

    def run(self, *arguments):
        options = [f"-o{name}={value}" for name, value in self.options.items()]
        return output("apt-get", "-qq", *options, *arguments)

    def use_unstable(self):
        """Turn to Debian unstable, on the mirror that this machine uses, with nothing installed."""
        mirrors = self.run("indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise RuntimeError("the current driver comes from Debian, which apt's sources lack")
        (self.state / "sources.list").write_text(f"deb {mirrors[0]} unstable main\n")
        (self.state / "status").touch()
        self.options["Dir::Etc::SourceList"] = self.state / "sources.list"
        self.options["Dir::Etc::SourceParts"] = "-"
        self.options["Dir::State::status"] = self.state / "status"
        self.run("update")

    def unpack(self, *packages):
        """Unpack packages, with those of their dependencies that are not installed."""
        self.run("install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for package in self.state.glob("archives/*.deb"):
            output("dpkg", "-x", package, self.folder)
        shutil.rmtree(self.state)
        for listing in self.folder.glob("etc/OpenCL/vendors/*.icd"):
            listing.write_text(f"{self.folder}{listing.read_text()}")


def distribution_driver():
    """Return the folder of the driver in this machine's apt sources. Later ones come in parts."""
    packages = "intel-opencl-icd", "?exact-name(libze-intel-gpu1)", "?exact-name(intel-ocloc)"
    return once("distribution", lambda folder: Apt(folder).unpack(*packages))


def distribution_loader():
    """Return the folder of the loader in this machine's apt sources."""
    return once("loader-distribution", lambda folder: Apt(folder).unpack("libze1")) / LIBRARIES


def unpack_current(folder):
    apt = Apt(folder)
    apt.use_unstable()
    apt.unpack("intel-opencl-icd", "libze-intel-gpu1", "intel-ocloc", "libze1")
    shim = Path(__file__).with_name("resident.c")
    output("gcc", "-shared", "-fPIC", shim, "-o", folder / "resident.so")


def python_with_libc_of(folder):
    """Return a script that runs this environment's Python on the C library in `folder`."""
    libraries, script = folder / LIBRARIES, Path(sys.prefix, "bin", "python-on-current-driver")
    start = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, "--argv0", script]
    draft = script.with_suffix(f".{os.getpid()}")
    draft.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [*start, sys.executable]))} "$@"\n')
    draft.chmod(0o755)
    return draft.replace(script)


def setup(driver, model):
    """Return the Python to start, and the variables that give it a GPU of that model."""
    settings = f"NEOReadDebugKeys=1 UseAubStream=0 ProductFamilyOverride={model} {MODES[driver]}"
    variables = dict(item.split("=") for item in f"{settings} {MODELS[driver][model]}".split())
    if driver == "current":
        folder = once(driver, unpack_current)
        python = python_with_libc_of(folder)
        variables["LD_PRELOAD"] = str(folder / "resident.so")
    else:
        folder, python = distribution_driver(), sys.executable
        variables["LD_LIBRARY_PATH"] = f"{loader()}:{folder / LIBRARIES}"
    variables["OCL_ICD_VENDORS"] = str(folder / "etc/OpenCL/vendors")
    variables["ZE_ENABLE_VALIDATION_LAYER"] = variables["ZE_ENABLE_PARAMETER_VALIDATION"] = "1"
    return python, variables


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in MODELS.get(sys.argv[1], ()):
        known = "\n".join(f"{driver}: {', '.join(models)}" for driver, models in MODELS.items())
        sys.exit(f"{__doc__}\n{known}")
    python, variables = setup(*sys.argv[1:3])
    os.execve(python, [python, *sys.argv[3:]], {**variables, **os.environ})
