"""Draws names and patterns from a tree, with a seed.

A name is drawn by choosing a source file, and then one of its distinct names of at least eight characters. Half of the
names are snake_case, and half camelCase. A name in over 100 files is drawn again, since printing its matches would be
most of the time.
"""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from measure import PROGRAM, Home

COUNT = 60
MIN_LENGTH = 8
MAX_FILES = 100
NAME = re.compile(r"\b[A-Za-z][A-Za-z0-9_]+\b", re.ASCII)
SNAKE_CASE = re.compile(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)+")
CAMEL_CASE = re.compile(r"[A-Za-z0-9]*[a-z][A-Z][A-Za-z0-9]*")
LAST_WORD = re.compile(r"(.*_|.*[a-z](?=[A-Z]))(.+)")


@dataclass
class Name:
    text: str
    regex: str
    """Matches the name, and the name with another last word, as in `get_(size|flags)\\w*`."""
    typo: str
    """The name with two neighbours swapped and a letter added."""


def draw(home: Home, corpus: Path, seed: int) -> list[Name]:
    """Needs the index of `local`."""
    chance = random.Random(seed)
    home.run(corpus, "git", "ls-files", "*.c", "*.h")
    paths = home.output().decode().splitlines()
    texts: list[str] = []
    while len(texts) < COUNT:
        shape = [SNAKE_CASE, CAMEL_CASE][len(texts) % 2]
        words = set(NAME.findall((corpus / chance.choice(paths)).read_text(errors="replace")))
        fitting = sorted(word for word in words if len(word) >= MIN_LENGTH and shape.fullmatch(word))
        if not fitting:
            continue
        text = chance.choice(fitting)
        home.run(corpus, PROGRAM, "search", "--files-with-matches", text)
        if len(home.output().splitlines()) <= MAX_FILES and text not in texts:
            texts.append(text)

    names = []
    for text in texts:
        start, last_word = split_last_word(text)
        _, other_word = split_last_word(chance.choice(texts))
        at = chance.randrange(1, len(text) - 1)
        typo = text[:at] + text[at + 1] + text[at] + text[at + 2 :] + "q"
        names.append(Name(text, rf"{start}({last_word}|{other_word})\w*", typo))
    return names


def split_last_word(name: str) -> tuple[str, str]:
    found = LAST_WORD.fullmatch(name)
    assert found, name
    return found[1], found[2]
