"""The engine: the conda environment that jobs run in, built once for each user and environment file."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import yaml
from filelock import FileLock

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic_folder, file_hash, value_hash, write_text
from spa_nmt.common.locations import PACKAGE, cache_root, workflow_root
from spa_nmt.common.progress import log

LIBRARIES = "fairseq.trainer, torch._dynamo, h5py, jinja2, matplotlib.figure, sacremoses, safetensors.torch, yaml"
_NEEDED = "babel fairseq h5py platformdirs sacremoses safetensors tabulate tensorboardX unicode_rbnf xopen".split()
_MISSING = f"from importlib.util import find_spec; print(*(name for name in {_NEEDED} if not find_spec(name)))"
COMPLETE = ".spa-complete"
# A login node has no GPU to detect, so the solver is told which driver the compute nodes have at least.
ASSUMED_CUDA_DRIVER = "12.4"


def engine_python(device: str = "cpu", python: str | None = None) -> Path:
    """The engine's interpreter: the user's own, or ours, which is installed first if it is missing."""
    if python:
        found = shutil.which(os.path.expanduser(python))
        if not found:
            raise SpaError(
                f"engine.python: {python} is not a program. Name an environment's bin/python."
            )
        if missing := subprocess.run(
            [found, "-I", "-c", _MISSING], capture_output=True, text=True
        ).stdout.strip():
            raise SpaError(
                f"engine.python: {python} lacks {missing}. Update it from envs/engine-{device}.yaml."
            )
        return Path(found).absolute()
    described = yaml.safe_load((workflow_root() / "envs" / f"engine-{device}.yaml").read_bytes())
    prefix = cache_root() / "engines" / f"{device}-{value_hash(described)[:12]}"
    if not (prefix / COMPLETE).exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not (prefix / COMPLETE).exists():
                _install(described, prefix, device)
    return prefix / "bin" / "python"


def _install(described: dict, prefix: Path, device: str) -> None:
    # Conda environments cannot be moved, so the marker, not a rename, says that one is whole.
    if prefix.exists():
        log.info(f"Removing the interrupted installation in {prefix}")
        shutil.rmtree(prefix)
    log.info(f"Installing the {device} engine into {prefix} (once; SPA_CACHE moves it)")
    specs = [item for item in described["dependencies"] if isinstance(item, str)]
    wheels = [
        name for item in described["dependencies"] if isinstance(item, dict) for name in item["pip"]
    ]
    if device == "cuda":
        os.environ.setdefault("CONDA_OVERRIDE_CUDA", ASSUMED_CUDA_DRIVER)
    try:
        asyncio.run(_install_conda(described["channels"], specs, prefix))
        pip = [str(prefix / "bin" / "python"), "-I", "-m", "pip", "install", "--no-deps", *wheels]
        subprocess.run(pip, check=True, capture_output=True, text=True)
        # This proves the installation, and leaves the bytecode that halves every job's start.
        subprocess.run(
            [*pip[:2], "-c", f"import {LIBRARIES}"], check=True, capture_output=True, text=True
        )
    except Exception as error:  # rattler's errors share no narrower base class
        cause = (
            error.stderr.strip()[-500:]
            if isinstance(error, subprocess.CalledProcessError)
            else error
        )
        raise SpaError(
            f"The engine could not be installed into {prefix}: {cause}\n"
            "Run `spa fetch` on a machine that reaches conda-forge and PyPI, or set engine.python."
        ) from None
    write_text(prefix / COMPLETE, "")


async def _install_conda(channels: list[str], specs: list[str], prefix: Path) -> None:
    from rattler import VirtualPackage, VirtualPackageOverrides, install, solve

    system = VirtualPackage.detect(VirtualPackageOverrides.from_env())
    records = await solve(channels, specs, virtual_packages=system)
    await install(
        records,
        target_prefix=prefix,
        cache_dir=cache_root() / "packages",
        show_progress=os.isatty(2),
    )


def package_copy(parent: Path) -> Path:
    """A folder under `parent` that holds a copy of this package and nothing else, for the engine's path."""
    sources = sorted(
        path.relative_to(PACKAGE)
        for path in PACKAGE.rglob("*")
        if path.is_file() and not {"__pycache__", "workflow"} & set(path.relative_to(PACKAGE).parts)
    )
    folder = parent / value_hash({str(name): file_hash(PACKAGE / name) for name in sources})[:12]
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(parent / ".lock"):
        if not folder.exists():
            with atomic_folder(folder) as partial:
                for name in sources:
                    (partial / "spa_nmt" / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(PACKAGE / name, partial / "spa_nmt" / name)
    return folder.resolve()


def engine_variables(code: Path) -> dict[str, str]:
    """Environment variables that let the engine see `code` and no other Python installation."""
    return {"PYTHONPATH": str(code), "PYTHONNOUSERSITE": "1", "PYTHONUTF8": "1"}
