"""Puts the native decoder into both packages' wheels, so that their users need no compiler."""

import platform
import runpy
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = "spa_nmt/backends/native"


class NativeDecoder(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            return
        build = runpy.run_path(
            str(Path(__file__).parents[1] / "workflow_scripts" / NATIVE / "compiling.py")
        )
        self._folder = tempfile.TemporaryDirectory()
        for kind in product(build["PROCESSORS"], build["PRECISIONS"]):
            path = Path(self._folder.name, build["library_name"](*kind))
            try:
                build["compile_library"](*kind, path)
            except OSError as error:
                self.app.display_warning(
                    f"The wheel lacks {path.name}, so torch will decode in its place: {error}"
                )
                continue
            build_data["force_include"][str(path)] = f"{NATIVE}/{path.name}"
            build_data.update(pure_python=False, tag="py3-none-linux_x86_64")
