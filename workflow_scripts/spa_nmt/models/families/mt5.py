"""mT5, the multilingual T5."""

from spa_nmt.models.families.t5 import T5Family


class MT5(T5Family):
    """It is gated unless its config says otherwise, and never scales its output."""

    model_type = "mt5"
    titles = ("mT5",)
    default_feed_forward = "gated-gelu"

    def scales_output(self) -> bool:
        return False
