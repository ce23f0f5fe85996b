"""A name or a word spelled one way, however it was saved."""

import unicodedata


def clean_text(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
        text = text.replace("\ufeff", "").replace("\xa0", " ")
    return text.strip().rstrip("\0 ")
