"""Which backend decodes: the native one wherever it can, and else torch."""

import os

from spa_nmt.backends.interface import Backend
from spa_nmt.backends.native import compiling, packing
from spa_nmt.backends.native.decoder import NativeDecoder
from spa_nmt.backends.native.library import library, processors
from spa_nmt.common.errors import SpaError, check_number, nearest
from spa_nmt.common.plugins import built_in_student
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import Decoding

BACKENDS, PRECISIONS = ("auto", "native", "torch"), ("fp32", "bf16", "fp16", "int8")
_GPU_DRIVERS = (
    "/dev/nvidiactl",
    "/dev/dxg",
    "/dev/kfd",
)  # without any of them, torch need not be asked


def _obstacle(bundle: Bundle, device: str, precision: str, settings: Decoding) -> str | None:
    if device == "auto" and any(map(os.path.exists, _GPU_DRIVERS)):
        from spa_nmt.kernels.cuda import choose_device

        device = choose_device(device).type
    needs = {
        "a CPU as the device": device in ("auto", "cpu"),
        "fp32 or int8": precision in compiling.PRECISIONS,
        "a single model without dropout samples": len(bundle.members) == 1
        and not settings.dropout_samples,
        "a plain model, or a categorical, Gaussian or Laplace student": built_in_student(
            bundle.student
        ).get("is_native"),
        f"a model of at most {packing.MOST_POSITIONS:,} positions": packing.fits(bundle.members[0]),
        "Linux on an x86 processor with AVX2, and SPA_KERNELS not 0": processors(),
    }
    return next((need for need, met in needs.items() if not met), None)


def _check_scale_head(bundle: Bundle, needed: bool) -> None:
    if needed and not bundle.members[0].has_scale:
        raise SpaError(
            f"The bundle's student, {bundle.student}, needs a scale head that its weights lack. Copy it again."
        )


def open_backend(
    bundle: Bundle,
    name: str,
    device: str,
    precision: str,
    settings: Decoding,
    batch_tokens: int | None,
    threads: int | None,
) -> Backend:
    for kind, value, known in (("backend", name, BACKENDS), ("precision", precision, PRECISIONS)):
        if value not in known:
            raise SpaError(f"Unknown {kind} '{value}'. {nearest(value, known)}")
    for kind, number, most in (
        ("batch_tokens", batch_tokens, 1_000_000),
        ("threads", threads, 1024),
    ):
        check_number(kind, 1 if number is None else number, 1, most, whole=True)
    device = "cpu" if device == "auto" and (precision == "int8" or name == "native") else device
    if name != "torch":
        obstacle = _obstacle(bundle, device, precision, settings)
        if not obstacle and (code := library(processors()[0], precision)):
            declared = built_in_student(bundle.student)
            _check_scale_head(bundle, declared["has_scale"])
            return NativeDecoder(
                bundle,
                code,
                precision,
                declared.get("unit_variance"),
                settings,
                batch_tokens,
                threads,
            )
        if name == "native":
            raise SpaError(
                f"The native backend needs {obstacle or 'its library'}. Choose the backend auto or torch."
            )

    import torch

    from spa_nmt.backends.torch.decoder import Decoder
    from spa_nmt.kernels.cuda import choose_device
    from spa_nmt.students import get_student

    if threads:
        torch.set_num_threads(threads)
    networks, student = (
        [member.network(choose_device(device), precision) for member in bundle.members],
        get_student(bundle.student),
    )
    _check_scale_head(bundle, student.has_scale)
    noise = None if bundle.noise is None else torch.from_numpy(bundle.noise)
    return Decoder(networks, student, noise, bundle.tokenizer.target, settings, batch_tokens)
