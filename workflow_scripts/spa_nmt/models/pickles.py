"""torch's pickled files, read with an allow-list so that no code in them runs."""

import argparse
import collections
import pickle
import types
import zipfile
from pathlib import Path
from typing import Any

import torch

from spa_nmt.common.errors import SpaError

_ALLOWED = {
    ("argparse", "Namespace"): argparse.Namespace,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_tensor"): torch._utils._rebuild_tensor,
    ("torch._utils", "_rebuild_parameter"): lambda data, *_: data,
}


class Inert:
    """Stands for any pickled class or function outside the allow-list: it keeps its state and does nothing."""

    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, *_: Any) -> None:
        pass

    def extend(self, *_: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED.get((module, name), Inert)


def unpickle(path: Path) -> Any:
    module = types.ModuleType("restricted_pickle")
    vars(module).update(
        Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load()
    )
    try:
        zipped = zipfile.is_zipfile(path)
        if zipped:
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise ValueError("it is a TorchScript program")
        return torch.load(
            str(path), map_location="cpu", pickle_module=module, weights_only=False, mmap=zipped
        )
    except FileNotFoundError:
        raise SpaError(f"{path} does not exist. Check the path.") from None
    except Exception as error:  # a damaged pickle can raise anything
        raise SpaError(
            f"{path} is not a whole torch checkpoint ({error}). Copy it again."
        ) from None
