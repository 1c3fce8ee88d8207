"""A bundle: a folder of safetensors, text and JSON that translates by itself. docs/formats.md lists its files."""

import math
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from spa_nmt import __version__
from spa_nmt.common.artefacts import CALIBRATION, MANIFEST, QUALITY, TRAINING_TEXT
from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic_folder, file_hash, read_json, write_json
from spa_nmt.common.progress import log
from spa_nmt.models.architecture import architecture_of
from spa_nmt.models.decoding import Decoding
from spa_nmt.models.weights import Checkpoint, StoredWeights, check_weights, shapes_of
from spa_nmt.text.loading import load_tokenizer
from spa_nmt.text.tokenizer import Tokenizer
from spa_nmt.uncertainty.calibration import Calibration, TrainingText

VERSION = 2  # only for other networks and tokenizers than fairseq's, whose bundles stay at 1
NOISE = "noise.safetensors"
_OWN_FILES = re.compile(
    r"(bundle|text|calibration)\.json|(member\d+|noise|training|quality)\.safetensors"
    r"|(source|target)\.(dict|codes|spm|truecase)|huggingface\..*"
)


def is_own_file(name: str) -> bool:
    return bool(_OWN_FILES.fullmatch(name))


def _carry_over(old: Path, new: Path, hashes: dict[str, str], replaceable: Collection[str]) -> None:
    """A user's files stay. So do their calibration and quality head, which are set aside if the model has changed."""
    for path in (path for path in old.iterdir() if not is_own_file(path.name)):
        if path.is_dir():
            shutil.copytree(path, new / path.name, True)
        else:
            shutil.copy2(path, new, follow_symlinks=False)
    for path in (old / name for name in (CALIBRATION, QUALITY) if (old / name).exists()):
        if (digest := file_hash(path)) not in replaceable:
            same = all(
                (old / name).exists() and file_hash(old / name) == own
                for name, own in hashes.items()
            )
            shutil.copy2(
                path,
                kept := new / (path.name if same else f"{path.stem}.{digest[:8]}{path.suffix}"),
            )
            if not same:
                log.warning(
                    f"Warning: the model in {old} has changed, so your {path.name} is now {kept.name}. "
                    "Run `spa calibrate` again."
                )


@dataclass
class Bundle:
    members: list[Checkpoint]
    tokenizer: Tokenizer
    decoding: Decoding
    noise: np.ndarray | None = None
    training_text: TrainingText | None = None
    calibration: Calibration | None = None
    about: dict[str, Any] = field(default_factory=dict)

    @property
    def student(self) -> str:
        """An ensemble uses only its members' mean predictions."""
        return self.members[0].student if len(self.members) == 1 else "categorical"

    @property
    def parameters(self) -> int:
        return sum(
            math.prod(shape)
            for member in self.members
            for shape in shapes_of(member.weights).values()
        )

    @classmethod
    def assemble(
        cls,
        checkpoints: Sequence[Path | Checkpoint],
        tokenizer: Tokenizer,
        logit_samples: int = 20,
        noise_seed: int = 0,
        **decoding: Any,
    ) -> "Bundle":
        import torch

        from spa_nmt.models.checkpoint import load_checkpoint
        from spa_nmt.students import get_student

        bundle = cls(
            [
                load_checkpoint(one, tokenizer.sizes) if isinstance(one, Path) else one
                for one in checkpoints
            ],
            tokenizer,
            Decoding(**decoding),
        )
        generator = torch.Generator().manual_seed(noise_seed)
        noise = get_student(bundle.student).noise(logit_samples, tokenizer.sizes[1], generator)
        bundle.noise = None if noise is None else noise.contiguous().numpy()
        return bundle

    def save(self, folder: Path, replaceable: Collection[str] = ()) -> None:
        """A calibration that is there is kept, unless its hash is among the `replaceable`."""
        with atomic_folder(folder) as partial:
            self.tokenizer.copy_to(partial)
            for number, member in enumerate(self.members, 1):
                weights = {name: member.array(name) for name in member.weights}
                save_file(weights, partial / f"member{number}.safetensors")
            if self.noise is not None:
                save_file({"noise": self.noise}, partial / NOISE)
            if self.training_text:
                self.training_text.save(partial / TRAINING_TEXT)
            manifest: dict[str, Any] = {
                "version": 1
                if all(member.architecture.network == "fairseq" for member in self.members)
                else VERSION,
                "written_by": f"spa-nmt {__version__}",
                "about": self.about
                | ({"model": self.tokenizer.model} if self.tokenizer.model else {}),
                "student": self.student,
                "members": [member.architecture.described() for member in self.members],
                "decoding": asdict(self.decoding),
                "sha256": {path.name: file_hash(path) for path in sorted(partial.iterdir())},
            }
            write_json(partial / MANIFEST, manifest)
            for path in partial.glob("*.safetensors"):  # safetensors writes for its owner alone
                path.chmod((partial / MANIFEST).stat().st_mode)
            if self.calibration:
                self.calibration.save(partial / CALIBRATION)
            if folder.is_dir():
                _carry_over(folder, partial, manifest["sha256"], replaceable)

    @classmethod
    def load(cls, folder: Path, calibration: bool = True) -> "Bundle":
        if not (folder / MANIFEST).is_file():
            raise SpaError(
                f"{folder} is not a bundle: it has no {MANIFEST}. `spa export` makes one from a checkpoint."
            )
        manifest = read_json(folder / MANIFEST)
        try:
            check_version(f"The bundle {folder}", manifest.get("version"), VERSION)
            bundle = cls._verified(folder, manifest)
        except (KeyError, TypeError, AttributeError, ValueError, OSError) as error:
            raise SpaError(
                f"{folder / MANIFEST} is damaged ({error!r}). Copy the bundle again."
            ) from None
        if calibration and (folder / CALIBRATION).exists():
            bundle.calibration = fitted = Calibration.load(
                folder / CALIBRATION, bundle.training_text
            )
            sizes = bundle.members[0].architecture.encoder_embed_dim, bundle.tokenizer.sizes[0]
            if (len(fitted.text.encoder.mean), len(fitted.text.unigrams)) != sizes:
                raise SpaError(
                    f"{folder / CALIBRATION} belongs to another model. Run `spa calibrate` again."
                )
        return bundle

    @classmethod
    def _verified(cls, folder: Path, manifest: dict[str, Any]) -> "Bundle":
        listed = manifest["sha256"]
        for name, digest in listed.items():
            if Path(name).name != name or not (folder / name).is_file():
                raise SpaError(
                    f"The bundle {folder} is incomplete: {name} is not in it. Copy it again."
                )
            if file_hash(folder / name) != digest:
                raise SpaError(
                    f"The bundle {folder} is damaged: {name} does not match its checksum. Copy it again."
                )
        tokenizer, members = load_tokenizer(folder), []
        try:
            architectures, decoding = (
                list(map(architecture_of, manifest["members"])),
                Decoding(**manifest["decoding"]),
            )
        except SpaError as error:
            raise SpaError(
                f"{folder / MANIFEST}: {error} Correct it, or copy the bundle again."
            ) from None
        if not isinstance(manifest["student"], str) or not isinstance(manifest["about"], dict):
            raise TypeError("`student` must be a name, and `about` a mapping")
        for number, architecture in enumerate(architectures, 1):
            path = folder / f"member{number}.safetensors"
            members.append(
                Checkpoint(
                    architecture, StoredWeights(path), manifest["student"], tokenizer.special
                )
            )
            check_weights(path, architecture, members[-1].weights, tokenizer.sizes)
        special, sizes = tokenizer.special, tokenizer.sizes
        targets = (special.pad, special.end, special.unknown, *special.target_start)
        known = all(
            0 <= own < size
            for ids, size in zip((special.source_prefix, targets), sizes, strict=True)
            for own in ids
        )
        if not known or not special.target_start:
            raise ValueError("special tokens that the model lacks")
        if not members:
            raise ValueError("no members")
        noise = load_file(folder / NOISE)["noise"] if NOISE in listed else None
        if noise is not None and (
            noise.dtype != np.float32 or noise.shape[1:] != tokenizer.sizes[1:] or not len(noise)
        ):
            raise ValueError(f"{NOISE} is another model's")
        text = TrainingText.load(folder / TRAINING_TEXT) if TRAINING_TEXT in listed else None
        return cls(members, tokenizer, decoding, noise, text, None, manifest["about"])
