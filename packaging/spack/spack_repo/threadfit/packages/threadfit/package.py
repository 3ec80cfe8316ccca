"""The recipe for Spack 1.0 and later. It builds the branch main of the clone that it is in."""

from pathlib import Path

from spack.package import conflicts, depends_on, license, resource, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Threadfit(CMakePackage):  # type: ignore[misc]
    """Says why running machine-learning jobs are slow."""

    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0")

    version("main", branch="main")

    variant("bpf", default=False, description="Read threads through BPF, which only root may do")

    conflicts("%gcc@:15")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@4.4:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("llvm+clang targets=bpf", type="build", when="+bpf")

    depends_on("cli11@2.1:")
    depends_on("curl@7.88:")
    depends_on("eigen@3.4:")
    depends_on("elfutils@0.188:")
    depends_on("fmt@9.1:")
    depends_on("hwloc@2.9:2")
    depends_on("libbpf@1.1:", when="+bpf")
    depends_on("libcap@2.66:")
    depends_on("libmicrohttpd@0.9.75: +https")
    depends_on("libseccomp@2.5: ~python")
    depends_on("ncurses")
    depends_on("nlohmann-json@3.11:")
    depends_on("papi@7:")
    depends_on("prometheus-cpp@1:")
    depends_on("sqlite@3.40:")
    depends_on("tomlplusplus@3.3:")
    depends_on("zydis@4:")

    # One header, for which Spack has no package.
    resource(name="mustache", git="https://github.com/kainjow/Mustache", tag="v4.1", placement="kainjow")

    def cmake_args(self) -> list[str]:
        return [
            self.define("BUILD_TESTING", False),
            self.define("MUSTACHE_INCLUDE_DIR", self.stage.source_path),
            self.define_from_variant("THREADFIT_BPF", "bpf"),
        ]
