"""Makes the bundle of a model behind a server."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from spa_nmt.backends.endpoint.access import Access, note_given_address
from spa_nmt.backends.endpoint.decoder import EndpointDecoder, check_settings
from spa_nmt.backends.endpoint.server import PROBE
from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import LANGUAGE_MODEL_SEARCH, Decoding
from spa_nmt.models.endpoint import Endpoint
from spa_nmt.text.prompts import Prompt
from spa_nmt.text.served import make_tokenizer

# The source's tokens are only estimated, and some scripts take several times as many.
SEARCH: dict[str, Any] = LANGUAGE_MODEL_SEARCH | {"max_len_a": 4.0, "max_len_b": 32}
_LONGEST_TRIAL_SECONDS = 30.0


def from_endpoint(
    url: str, model: str, languages: tuple[str, str], prompt: Prompt, output: Path, **decoding: Any
) -> Bundle:
    """Writes the bundle to `output`, and tries the server, which need not be running yet."""
    endpoint = Endpoint.checked(url, model)
    access = Access.to(endpoint.url, is_given=True)
    settings = Decoding(**SEARCH | decoding)
    check_settings(settings)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = make_tokenizer(Path(folder), languages, prompt)
        Bundle([], tokenizer, settings, endpoint=endpoint).save(output)
    note_given_address(endpoint.url)
    log.info(f"Wrote {output}, which calls {endpoint.model} at {endpoint.url}.")

    bundle = Bundle.load(output, calibration=False)
    impatient = replace(access, retries=0, timeout=min(access.timeout, _LONGEST_TRIAL_SECONDS))
    brief = Decoding(beam=1, max_len_a=0, max_len_b=3)
    decoder = EndpointDecoder(impatient, endpoint.model, bundle.tokenizer, brief)
    try:
        decoder.translate([bundle.tokenizer.source.encode(PROBE.source)])
    except SpaError as error:
        log.warning(f"Warning: it does not work yet. {error}")
    return bundle
