"""Builds the decoder's libraries. The wheel's build runs this file, so it imports nothing of ours."""

import hashlib
import os
import shlex
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent
PRECISIONS = ("fp32", "int8")
# Best first. Each is the name of a flag in /proc/cpuinfo, and without its underscore the compiler's.
_AVX2 = ("avx2", "fma", "f16c")
PROCESSORS = {
    "avx512": (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"),
    "avx2": _AVX2,
}
# Not -ffast-math, which would undo the rounding in exp and hide a NaN.
_FLAGS = "-O3 -std=gnu11 -shared -fPIC -s -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast".split()


def _flags(processor: str, precision: str) -> list[str]:
    features = [f"-m{name.replace('_', '')}" for name in PROCESSORS[processor]]
    return [
        *_FLAGS,
        *features,
        "-mprefer-vector-width=512",
        "-fno-semantic-interposition",
        f"-D{precision.upper()}",
    ]


def library_name(processor: str, precision: str) -> str:
    """It changes with the sources, so a stale library is never loaded."""
    sources = sorted([*FOLDER.glob("*.[ch]"), *(FOLDER.parents[1] / "kernels").glob("*.[ch]")])
    digest = hashlib.sha256(
        b"".join([*map(Path.read_bytes, sources), *map(str.encode, _flags(processor, precision))])
    )
    return f"{processor}-{precision}-{digest.hexdigest()[:12]}.so"


def compile_library(processor: str, precision: str, path: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [
        *compiler,
        *_flags(processor, precision),
        str(FOLDER / "search.c"),
        "-o",
        str(path),
        "-lm",
    ]
    if (
        done := subprocess.run(command, capture_output=True, text=True, errors="replace")
    ).returncode:
        raise OSError(f"{compiler[0]} failed: {done.stderr.strip()[-300:]}")
