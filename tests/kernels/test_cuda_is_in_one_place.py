"""The lines that only a GPU reaches stay in kernels/cuda.py, where they are checked."""

import ast
from pathlib import Path

import pytest

import spa_nmt

pytestmark = pytest.mark.driver

PACKAGE = Path(spa_nmt.__file__).parent
CUDA_MODULES = ("torch.cuda", "torch.backends.cuda", "torch.backends.cudnn")


def lines_that_use_cuda(source):
    lines = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            names = [ast.unparse(node)]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        if any(name.startswith(CUDA_MODULES) for name in names):
            lines.add(node.lineno)
    return sorted(lines)


def test_every_way_of_reaching_cuda_is_seen():
    source = "import torch.cuda\nfrom torch import cuda\ntorch.backends.cuda.x = 1\ncuda.free()"
    assert lines_that_use_cuda(source) == [1, 2, 3]


def test_no_other_file_touches_torch_cuda():
    uses = [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in sorted(PACKAGE.rglob("*.py"))
        if path != PACKAGE / "kernels" / "cuda.py"
        for line in lines_that_use_cuda(path.read_text())
    ]
    assert uses == []
