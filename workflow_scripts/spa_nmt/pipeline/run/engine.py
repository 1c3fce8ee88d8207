"""The engines: the conda environments that jobs run in.

One has fairseq, and the other transformers. Each is installed once for each user and each content
of its environment file.
"""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from filelock import FileLock

from spa_nmt.common.errors import SpaError
from spa_nmt.common.extras import EXTRAS
from spa_nmt.common.files import atomic_folder, file_hash, value_hash, write_text
from spa_nmt.common.locations import PACKAGE, cache_root, workflow_root
from spa_nmt.common.progress import log
from spa_nmt.pipeline.config.basics import Config, adapter_of

# Both engines have these.
_SHARED_MODULES = (
    "babel",
    "h5py",
    "platformdirs",
    "sacremoses",
    "safetensors",
    "tabulate",
    "tensorboardX",
    "unicode_rbnf",
    "xopen",
)
_SHARED_LIBRARIES = (
    "torch._dynamo, h5py, jinja2, matplotlib.figure, sacremoses, safetensors.torch, yaml"
)
# conda-forge's fairseq depends on these. They are left out of an engine whose torch is pip's.
CONDA_TORCH = ("pytorch", "libtorch")
# A conda environment cannot be moved, so this file, and not a rename, says that one is whole.
COMPLETE = ".spa-complete"


class Engine(NamedTuple):
    """One kind of engine, which has an environment file for each kind of device."""

    prefix: str  # stands before the device, in the names of its files and folders
    modules: tuple[str, ...]  # a user's own environment is asked for these
    # Importing these proves an installation, and leaves the bytecode that halves every job's start.
    libraries: str

    def file(self, device: str) -> str:
        return f"envs/engine-{self.prefix}{device}.yaml"


FAIRSEQ = Engine("", ("fairseq", *_SHARED_MODULES), f"fairseq.trainer, {_SHARED_LIBRARIES}")
LLM = Engine(
    "llm-",
    ("accelerate", "peft", "transformers", *_SHARED_MODULES),
    f"accelerate, peft, transformers.modeling_utils, {_SHARED_LIBRARIES}",
)


def engine_of(config: Config) -> Engine:
    """Returns the engine that runs all of an experiment's jobs."""
    engine = LLM if adapter_of(config) else FAIRSEQ
    if "filter" in config["data"]:
        return engine._replace(modules=(*engine.modules, *EXTRAS["review"]))
    return engine


def engine_python(device: str = "cpu", python: str | None = None, engine: Engine = FAIRSEQ) -> Path:
    """Returns the engine's interpreter: the user's `python`, or ours, installed on first use."""
    if python:
        return _checked_interpreter(python, device, engine)
    environment = yaml.safe_load((workflow_root() / engine.file(device)).read_bytes())
    name = f"{engine.prefix}{device}"
    prefix = cache_root() / "engines" / f"{name}-{value_hash(environment)[:12]}"
    if not (prefix / COMPLETE).exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not (prefix / COMPLETE).exists():
                _install(environment, prefix, name, engine.libraries)
    return prefix / "bin" / "python"


def _checked_interpreter(python: str, device: str, engine: Engine) -> Path:
    program = shutil.which(os.path.expanduser(python))
    if not program:
        raise SpaError(
            f"engine.python: {python} is not a program.", "Name an environment's bin/python."
        )
    print_missing = (
        "from importlib.util import find_spec; "
        f"print(*(name for name in {engine.modules} if not find_spec(name)))"
    )
    result = subprocess.run([program, "-I", "-c", print_missing], capture_output=True, text=True)
    missing = result.stdout.strip()
    if missing:
        raise SpaError(
            f"engine.python: {python} lacks {missing}.", f"Update it from {engine.file(device)}."
        )
    return Path(program).absolute()


def _install(environment: dict[str, Any], prefix: Path, name: str, libraries: str) -> None:
    if prefix.exists():
        log.info(f"Removing the interrupted installation in {prefix}")
        shutil.rmtree(prefix)
    log.info(f"Installing the {name} engine into {prefix} (once; SPA_CACHE moves it)")

    conda_specs: list[str] = []
    pip_specs: list[str] = []
    for dependency in environment["dependencies"]:
        if isinstance(dependency, str):
            conda_specs.append(dependency)
        else:
            pip_specs += dependency["pip"]
    torch_from_pip = any(spec.startswith("torch==") for spec in pip_specs)
    left_out = CONDA_TORCH if torch_from_pip else ()

    try:
        asyncio.run(_install_conda(environment["channels"], conda_specs, left_out, prefix))
        _run_python(prefix, "-m", "pip", "install", "--no-deps", *pip_specs)
        if torch_from_pip:
            _prefer_condas_cpp_library(prefix)
        _run_python(prefix, "-c", f"import {libraries}")
    except Exception as error:  # rattler's errors share no narrower base class.
        cause = str(error)
        if isinstance(error, subprocess.CalledProcessError):
            cause = error.stderr.strip()[-500:]
        raise SpaError(
            f"The engine could not be installed into {prefix}: {cause}\n"
            "Run `spa fetch` on a machine that reaches conda-forge and PyPI, or set engine.python."
        ) from None
    write_text(prefix / COMPLETE, "")


def _prefer_condas_cpp_library(prefix: Path) -> None:
    """Makes the engine's Python load conda's libstdc++ as it starts.

    PyPI's torch would load the system's, which is often too old for the conda packages after it.
    """
    site_packages = next(prefix.glob("lib/python3*/site-packages"))
    preload = 'import ctypes, sys; ctypes.CDLL(sys.prefix + "/lib/libstdc++.so.6")\n'
    write_text(site_packages / "spa-libstdcxx.pth", preload)


def _run_python(prefix: Path, *arguments: str) -> None:
    command = [str(prefix / "bin" / "python"), "-I", *arguments]
    subprocess.run(command, check=True, capture_output=True, text=True)


async def _install_conda(
    channels: list[str], specs: list[str], left_out: tuple[str, ...], prefix: Path
) -> None:
    from rattler import VirtualPackage, VirtualPackageOverrides, install, solve

    # No conda package is to depend on CUDA, so nodes with and without a GPU get the same engine.
    detected = VirtualPackage.detect(VirtualPackageOverrides.from_env())
    system = [package.into_generic() for package in detected]
    system = [package for package in system if package.name.normalized != "__cuda"]
    packages = await solve(channels, specs, virtual_packages=system)
    await install(
        [package for package in packages if package.name.normalized not in left_out],
        target_prefix=prefix,
        cache_dir=cache_root() / "packages",
        show_progress=os.isatty(2),
    )


def package_copy(parent: Path) -> Path:
    """Returns a folder under `parent` that holds a copy of this package and nothing else.

    The engine imports the package from there. The folder is named by a hash of its content.
    """
    files = [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*")) if path.is_file()]
    names = [name for name in files if {"__pycache__", "workflow"}.isdisjoint(name.parts)]
    folder = parent / value_hash({str(name): file_hash(PACKAGE / name) for name in names})[:12]
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(parent / ".lock"):
        if not folder.exists():
            with atomic_folder(folder) as partial:
                for name in names:
                    copy = partial / "spa_nmt" / name
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(PACKAGE / name, copy)
    return folder.resolve()


def engine_variables(code: Path) -> dict[str, str]:
    """Returns the environment variables that let the engine see `code` and no other Python."""
    return {"PYTHONPATH": str(code), "PYTHONNOUSERSITE": "1", "PYTHONUTF8": "1"}
