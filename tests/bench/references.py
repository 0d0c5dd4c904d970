"""Scores `refs` and `def` of a position against files that say where each of some symbols is used.

Such a file has a checkout's `name`, `url` and `commit`, the `files` that were analysed, and `symbols`. A position is
`[index into files, line, column]`. A symbol has its `declarations` and `uses`, and says whether its name is
`ambiguous`. Hits that are neither right nor wrong are those on `related` overloads and overrides, on their
`relatedUses`, and on what `unresolved` lists for the name. `shared` has the indexes of the uses with several right
answers.

The files in `labels/` are model-labelled.

--references holds checkouts of chi, gson, libuv, flask, axum and zod, each with a `NAME.json` that says what a compiler
resolves for 120 random symbols. Those files are not in this repository. Of their symbols, 57, 50, 23, 38, 81 and 78 are
ambiguous, which means that the name also means something else in the repository. Code that the compiler could not type
is not scored. The folder also holds a checkout for each file in `labels/`, at the commit that the file names; all of
those symbols are ambiguous.

Each score is a mean over symbols, except that of `def`, which is over questions. The uses that rack lacks are those of
`@size` for an `attr_reader :size`, which `refs` reports as a gap.
"""

import json
import random
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import PROGRAM, Home

LABELS = Path(__file__).parent / "labels"
QUESTIONS_PER_SYMBOL = 3

Line = tuple[str, int]
Position = list[int]


@dataclass
class Score:
    is_ambiguous: bool
    uses: set[Line]
    # Both leave out the hits that cannot be judged.
    shown: set[Line]
    resolved: set[Line]
    definitions_are_right: list[bool]


class Scorer:
    def __init__(self, home: Home, checkout: Path, truth: dict[str, Any]) -> None:
        self.home = home
        self.checkout = checkout
        self.truth = truth
        self.files: list[str] = truth["files"]

    def lines(self, positions: list[Position]) -> set[Line]:
        return {(self.files[file], line) for file, line, _column in positions}

    def ask(self, command: str, position: Position) -> list[tuple[Line, str]]:
        """Returns each hit in an analysed file, with its `match`."""
        file, line, column = position
        words = [PROGRAM, command, "--json", f"{self.files[file]}:{line}:{column}"]
        done = subprocess.run(words, cwd=self.checkout, env=self.home.env, capture_output=True, check=False)
        if done.returncode > 1:
            raise SystemExit(f"{words} failed: {done.stderr!r}")
        hits = []
        for part in map(json.loads, done.stdout.splitlines()):
            data = part["data"]
            if part["type"] == "hit" and data["path"] in self.files:
                hits.append(((data["path"], data["line"]), data["match"]))
        return hits

    def score(self, symbol: dict[str, Any]) -> Score:
        uses = self.lines(symbol["uses"])
        neutral = symbol["declarations"] + symbol.get("related", []) + symbol.get("relatedUses", [])
        unjudged = self.lines(neutral + self.truth["unresolved"].get(symbol["name"], [])) - uses
        hits = self.ask("refs", symbol["declarations"][0])
        shown = {line for line, _match in hits} - unjudged
        resolved = {line for line, match in hits if match == "resolved"} - unjudged
        return Score(symbol["ambiguous"], uses, shown, resolved, self.check_definitions(symbol))

    def check_definitions(self, symbol: dict[str, Any]) -> list[bool]:
        """For a few random uses, returns whether the first hit of `def` is the symbol."""
        declarations = self.lines(symbol["declarations"])
        skipped = self.lines(self.truth["unresolved"].get(symbol["name"], [])) - declarations
        uses = [use for index, use in enumerate(symbol["uses"]) if index not in symbol.get("shared", [])]
        random.Random(self.truth["seed"]).shuffle(uses)
        verdicts = []
        for use in uses[:QUESTIONS_PER_SYMBOL]:
            first = {line for line, _match in [hit for hit in self.ask("def", use) if hit[0] not in skipped][:1]}
            if first & declarations or not first & self.lines(symbol.get("related", [])):
                verdicts.append(bool(first & declarations))
        return verdicts


def scores(scratch: Path, folder: Path) -> Iterator[str]:
    home = Home(scratch / "home")
    yield "\n| Folder | Symbols | Precision | Recall | Resolved | Right among shown | `def` |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for file in sorted(folder.glob("*.json")) + sorted(LABELS.glob("*.json")):
        truth = json.loads(file.read_text())
        checkout = folder / truth["name"]
        head = subprocess.run(["git", "-C", checkout, "rev-parse", "HEAD"], capture_output=True, text=True, check=False)
        if head.stdout.strip() != truth["commit"]:
            raise SystemExit(f"{checkout} must be a checkout of {truth['url']} at {truth['commit']}")
        scorer = Scorer(home, checkout, truth)
        yield format_row(truth["name"], [scorer.score(symbol) for symbol in truth["symbols"]])


def format_row(name: str, everything: list[Score]) -> str:
    ambiguous = [score for score in everything if score.is_ambiguous]
    columns = [
        [len(score.resolved & score.uses) / len(score.resolved) for score in ambiguous if score.resolved],
        [len(score.shown & score.uses) / len(score.uses) for score in everything],
        [len(score.resolved & score.uses) / len(score.uses) for score in ambiguous],
        [len(score.shown & score.uses) / len(score.shown) for score in ambiguous if score.shown],
        [float(is_right) for score in ambiguous for is_right in score.definitions_are_right],
    ]
    means = " | ".join(f"{statistics.fmean(column):.3f}" for column in columns)
    return f"| {name} | {len(ambiguous)} of {len(everything)} | {means} |"
