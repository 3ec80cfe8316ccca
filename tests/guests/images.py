"""Kernels and root file systems that the guests boot. All come from Debian, and are cached."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "threadfit-guests"
JOBS = ["omp_job", "crash_job"]


@dataclass
class Image:
    """A kernel, and the programs for its root file system with the folder whose libraries they use."""

    kernel: Path
    programs: list[Path]
    sysroot: Path = Path("/")
    edits: Sequence[Callable[[Path], None]] = ()  # each is given the root file system before it is packed


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, cwd=cwd).stdout


def built_programs(build: Path) -> list[Path]:
    return [build / "threadfit", *(build / "tests" / job for job in JOBS)]


def extract(package: str, pattern: str, target: Path) -> None:
    """Takes one file out of a Debian package, which is not installed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        output("apt-get", "download", "-qq", package, cwd=Path(folder))
        output("dpkg-deb", "-x", next(Path(folder).glob("*.deb")), folder)
        shutil.move(next(Path(folder).glob(pattern)), target)


def x86_kernel() -> Path:
    kernel = CACHE / "vmlinuz-amd64"
    if not kernel.exists():
        [package] = re.findall(r"Depends: (linux-image-\S+)", output("apt-cache", "depends", "linux-image-cloud-amd64"))
        extract(package, "boot/vmlinuz-*", kernel)
    return kernel


def x86_image() -> Image:
    return Image(x86_kernel(), [*built_programs(PROJECT / "build"), Path("/bin/busybox"), Path("/usr/bin/numactl")])


def debian_sources() -> list[str]:
    """This machine's own sources of Debian packages."""
    targets = output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    return sorted(set(targets.splitlines()))


def debian_mirror() -> str:
    return next(uri for _, uri, *_ in map(str.split, debian_sources()) if "security" not in uri)


def arm64_sysroot() -> Path:
    sysroot = CACHE / "arm64"
    packages = ["libgomp1", "libstdc++6", "busybox-static"]
    stamp = sysroot / "packages"
    if stamp.exists() and stamp.read_text().split() == packages:
        return sysroot
    shutil.rmtree(sysroot, ignore_errors=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    include = "--include=" + ",".join([*packages, "linux-image-arm64"])
    options = ["--quiet", "--variant=extract", "--arch=arm64", "--skip=check/qemu", include]
    output("mmdebstrap", *options, "bookworm", sysroot, *debian_sources())
    stamp.write_text(" ".join(packages))
    return sysroot


def arm64_image() -> Image:
    """The portable program, as its users get it."""
    sysroot = arm64_sysroot()
    build = PROJECT / "build-dist-aarch64"
    subprocess.run([PROJECT / "dev", "dist", "--arch", "aarch64", "archive"], check=True)
    (build / "tests").mkdir(exist_ok=True)
    for job in JOBS:
        source = PROJECT / f"tests/jobs/{job}.cpp"
        output("aarch64-linux-gnu-g++", "-std=c++23", "-O3", "-fopenmp", source, "-o", build / "tests" / job)
    return Image(next(sysroot.glob("boot/vmlinuz-*")), [*built_programs(build), sysroot / "bin/busybox"], sysroot)


def copy_with_libraries(program: Path, folder: Path, root: Path, sysroot: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, folder)
    headers = output("readelf", "--program-headers", "--dynamic", program)
    machine = "x86_64" if sysroot == Path("/") else "aarch64"
    libdirs = [sysroot / base / f"{machine}-linux-gnu" for base in ("usr/lib", "lib")]
    wanted = [Path(path) for path in re.findall(r"interpreter: /(\S+)\]", headers)]
    wanted += [Path("lib", name) for name in re.findall(r"Shared library: \[(\S+)\]", headers)]
    for path in wanted:
        if not (root / path).exists():
            source = next(libdir / path.name for libdir in libdirs if (libdir / path.name).exists())
            copy_with_libraries(source, root / path.parent, root, sysroot)


def make_initramfs(image: Image, script: str, folder: Path) -> Path:
    root = folder / "root"
    for program in image.programs:
        copy_with_libraries(program, root / "bin", root, image.sysroot)
    for edit in image.edits:
        edit(root)
    (root / "init").write_text(script)
    (root / "init").chmod(0o755)
    output("sh", "-c", "find . | cpio --quiet --create --format=newc > ../initramfs", cwd=root)
    return folder / "initramfs"
