"""`ask` and `find`: their speed on the Linux tree, and how well `ask` ranks.

--labels takes the files of `benchmarks/annotations` in https://github.com/MinishLab/semble (MIT) for the first twelve
checkouts that symbols.py lists. Ours are from several of its revisions. A model wrote those questions and their labels.
Nearly all labels are whole files, so the score says little about finding the right lines.

--histories holds clones of click 2c8cd3ac95, fastify 83e69762af, gin dcaa4296d1, guzzle 2779e868a0, hono 28a9c12891,
jsoup 46b620860a, leveldb 78a352f47e, ripgrep 3fce3b5bb0, serilog 60935b4d7a, sidekiq 1bb4aa06e5 and tmux c1f947a3c5.

What each rule is worth is measured by turning it off in the plugin's source, with the two rules for questions about
tests and instructions off throughout.

About half or more of a plain question's time goes to naming its ten passages, for which their files are parsed.
"""

import json
import math
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import PROGRAM, Home, medians
from peers import Row, read_into_cache
from symbols import EXTENSIONS

QUESTIONS = {
    "rare words": "where is the tcp retransmission timer scheduled",
    "common words": "return an error if the device data is not set",
}
ONE_WORD = "retransmission"
FILE_NAMES = ["tcptimer", "e"]
HITS = 10
COMMITS_PER_CHECKOUT = 100
TARGET = 0.81


@dataclass
class Answer:
    """A file that a question should find and, if only part of it counts, the first and last line of that."""

    path: str
    start_line: float | None = None
    end_line: float | None = None


Questions = list[tuple[str, list[Answer]]]


def speed(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(corpus, "git worktree prune; git reset -q --hard corpus")
    for plugin in ["local", "ranked"]:
        home.run(corpus, PROGRAM, "plugin", "inspect", plugin)
    read_into_cache(home, corpus)
    home.env["CODEINDEX_SYNC_WATCH"] = "never"
    local, local_size = home.run(corpus, PROGRAM, "sync"), home.disk_megabytes()
    first = home.run(corpus, PROGRAM, "sync", "--provider", "ranked")
    yield Row("First index", first.seconds, "`local`", local.seconds, "s", most_times=3)
    yield Row("Its size", home.disk_megabytes() - local_size, "`local`", local_size, "MB", most_times=2)
    yield Row("Its memory", first.megabytes, "the limit", 500, "MB", most_times=1)

    del home.env["CODEINDEX_SYNC_WATCH"]
    home.run(corpus, PROGRAM, "sync")
    home.shell(corpus, "sync")
    home.wait_for_watcher(corpus)
    for kind, question in QUESTIONS.items():
        ours, theirs = medians(20, home.timer(corpus, PROGRAM, "ask", question), home.timer(corpus, "rg", ONE_WORD))
        yield Row(f"`ask`, {kind}", ours, "ripgrep, for one word", theirs, most_times=0.1)
    for name in FILE_NAMES:
        piped = home.timer(corpus, "sh", "-c", f"rg --files | fzf --filter {name}")
        ours, theirs = medians(20, home.timer(corpus, "sh", "-c", f"{PROGRAM} find {name}"), piped)
        yield Row(f"`find {name}`", ours, "`rg --files` piped to `fzf --filter`", theirs, most_times=1 / 3)
    home.stop_watchers()


def ranking(scratch: Path, checkouts: Path, labels: Path, histories: Path) -> Iterator[str]:
    home = Home(scratch / "home")
    labelled = {checkouts / file.stem: read_labels(file) for file in sorted(labels.glob("*.json"))}
    others = sorted(git.parent for git in histories.glob("*/.git"))
    for name, questions in [
        ("model-labelled questions", labelled),
        ("commit subjects", {other: commit_subjects(other, of_tests=False) for other in others}),
        ("subjects of commits to a test", {other: commit_subjects(other, of_tests=True) for other in others}),
    ]:
        scores = [ndcg(home, checkout, *question) for checkout, its in questions.items() for question in its]
        mean = statistics.fmean(scores)
        target = f"≥ {TARGET}{'' if mean >= TARGET else ', missed'}" if questions is labelled else ""
        yield f"| NDCG@10 of {len(scores)} {name} | {mean:.3f} | | | | {target} |"


def read_labels(file: Path) -> Questions:
    def answer(label: str | dict[str, str]) -> Answer:
        if isinstance(label, str) or not label.get("start_line"):
            return Answer(label if isinstance(label, str) else label["path"])
        return Answer(label["path"], int(label["start_line"]), int(label["end_line"]))

    tasks = json.loads(file.read_text())
    return [(task["query"], [answer(it) for it in task["relevant"] + task.get("secondary", [])]) for task in tasks]


def commit_subjects(checkout: Path, of_tests: bool) -> Questions:
    """The latest commits that changed one source file or, with none of those, one test. Each should find its file."""
    command = ["git", "log", "--no-merges", "--no-renames", "--format=%x00%s", "--name-only", "-2000"]
    log = subprocess.run(command, cwd=checkout, check=True, capture_output=True).stdout.decode(errors="replace")
    questions: Questions = []
    for subject, *paths in (commit.splitlines() or [""] for commit in log.split("\0")):
        code = [path for path in paths if path.rpartition(".")[2] in EXTENSIONS]
        source = [path for path in code if not re.search("test|spec", path, re.IGNORECASE)]
        changed = [path for path in code if not source] if of_tests else source
        is_telling = len(subject.split()) >= 4 and not re.search("bump|release|typo|lint", subject, re.IGNORECASE)
        if is_telling and len(changed) == 1 and (checkout / changed[0]).is_file():
            questions.append((subject, [Answer(changed[0])]))
    return questions[:COMMITS_PER_CHECKOUT]


def ndcg(home: Home, checkout: Path, question: str, answers: list[Answer]) -> float:
    command = [PROGRAM, "ask", "--json", "-m", str(HITS), "--", question]
    asked = subprocess.run(command, cwd=checkout, env=home.env, check=False, capture_output=True)
    if asked.returncode > 1:
        raise SystemExit(f"{question!r} failed in {checkout}: {asked.stderr!r}")
    lines = [json.loads(line) for line in asked.stdout.splitlines()]
    hits = [line["data"] for line in lines if line["type"] == "hit"]
    return score([(hit["path"], hit["line"], hit["endLine"]) for hit in hits], answers)


def score(hits: list[tuple[str, int, int]], answers: list[Answer]) -> float:
    """Each answer earns at the first hit that covers it, and less the later that is."""
    places = set()
    for answer in answers:
        first, last = answer.start_line or 0, answer.end_line or math.inf
        covers = [path == answer.path and start <= last and end >= first for path, start, end in hits]
        places |= {covers.index(True)} if any(covers) else set()
    ideal = sum(1 / math.log2(place + 2) for place in range(min(HITS, len(answers))))
    return sum(1 / math.log2(place + 2) for place in places) / ideal
