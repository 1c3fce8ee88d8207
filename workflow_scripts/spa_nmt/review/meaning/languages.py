"""The languages that LaBSE was trained on, as its model card lists them."""

from spa_nmt.common.languages import parse

_LISTED = """af am ar as az be bg bn bo bs ca ceb co cs cy da de el en eo es et eu fa fi fr fy ga gd
gl gu ha haw he hi hmn hr ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml
mn mr ms mt my ne nl no ny or pa pl pt ro ru rw si sk sl sm sn so sq sr st su sv sw ta te tg th tk
tl tr tt ug uk ur uz vi wo xh yi yo zh zu"""
_KNOWN = frozenset(parse(code).language for code in _LISTED.split())


def encoder_knows(language: str) -> bool:
    """Says whether the encoder reads a language, given by any tag such as pt-BR or zho_Hans."""
    return parse(language).language in _KNOWN
