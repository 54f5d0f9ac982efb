"""Standard output for results, and standard error for everything else."""

import io
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from shrinkset.tables.cells import harmless
from shrinkset.tables.staging import writing

# The library's messages speak of keywords and functions.
_KEYWORD = re.compile(
    r"\b(zero_se|n_jobs|input_level|prior_(?:mean|variance|strength)|block_length"
    r"|event_value)\b"
    r"(?!['\"])|\b(prior|interval|estimator|penalty|families|log|family|per)(?==)"
)
_SETTING = re.compile(r"(--[a-z-]+)=(?:True|[\"']?([\w.-]*\w)[\"']?)")
_FUNCTIONS = {
    "shrink_proportions": "--successes and --trials",
    "shrink_rates": "--events and --exposure",
    "shrink_means": "--mean and --n",
    "(?<=use )shrink": "--estimate and --se",
}


def describe(error: object) -> str:
    """A message of the library, in the words of the command line."""
    text = _KEYWORD.sub(lambda found: f"--{found[0].replace('_', '-')}", str(error))
    text = _SETTING.sub(lambda found: f"{found[1]} {found[2] or ''}".strip(), text)
    for function, flags in _FUNCTIONS.items():
        text = re.sub(rf"\b{function}\b(\(\))?", flags, text)
    # A keyword was followed by its flag in brackets, and is now that flag.
    return re.sub(r"((--[a-z-]+)[^()]{0,40}?) \(\2(, --[a-z-]+)*\)", r"\1", text)


class Messages:
    """Says each thing once, on standard error."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        with suppress(OSError):
            print(harmless(text), file=sys.stderr)

    def note(self, text: str, kind: str = "Note") -> None:
        if (text := describe(text)) not in self._said:
            self._said.add(text)
            self.say(f"{kind}: {text}")

    def warn(self, warning: object) -> None:
        text = str(warning)
        if re.match(r"Glyph \d+ .* missing from", text):
            text = "The plots' font lacks some characters of the labels."
        self.note(text, "Warning")


def write_out(pieces: Iterable[str], *, for_people: bool = False) -> None:
    """Data go out as UTF-8, and unchanged unless a terminal would obey them."""
    stream = sys.stdout
    with writing("standard output"):
        if stream is None:
            raise OSError("it is closed")
        terminal = stream.isatty()
        try:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
                if not (for_people or terminal):
                    stream.reconfigure(encoding="utf-8", newline="")
            for piece in pieces:
                if terminal:
                    piece = "\n".join(map(harmless, piece.split("\n")))
                stream.write(piece)
            stream.flush()
        except OSError:
            # Python flushes once more as it exits, and would print that failure.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise
