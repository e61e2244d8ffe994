"""What every adapter needs of `json` and `shlex`, whose imports take longer than Python's start."""

TYPE_CHECKING = False  # Importing `typing` would slow every adapter's start.
if TYPE_CHECKING:
    from typing import Any

PLAIN = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-")


class _Settings:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def parse_json(text: str) -> "Any":
    """As `json.loads`, which is left to word the errors."""
    try:
        from _json import make_scanner

        value, end = make_scanner(_Settings)(text, 0)  # type: ignore[arg-type]
        if not text[end:].strip():
            return value
    except Exception:
        pass
    import json

    return json.loads(text)


def shell_line(words: list[str]) -> str:
    """As `shlex.join`."""
    return " ".join(
        word if word and PLAIN.issuperset(word) else "'" + word.replace("'", "'\"'\"'") + "'"
        for word in words
    )
