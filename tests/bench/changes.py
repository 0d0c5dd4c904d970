"""`impact`, `--rev` and `history`: their speed, and how well `impact` picks tests.

--clones holds clones with their history: redis at a38c29b6c, where `history` is timed, and flask, chi, gson, zod, rack
and monolog, where the advice on tests is scored. That takes the latest 40 commits of each that edited one to three
sources and one or two tests, changes only the sources, and looks for the author's test file. Many misses are commits
that tidied a source and an unrelated test together. The weights were chosen on click, cobra, express, guzzle, jsoup,
libuv, requests, retrofit, sinatra and valibot, and two of the rules came from reading the misses in the six.

The watcher does not speed up a comparison with a commit, since git looks at every file and lists its index. `history`
goes further back than `git log -L`, into the file that the function came from, and parses each version in which a diff
leaves doubt.
"""

import json
import random
import re
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import PROGRAM, Home, medians
from peers import NAME, Row, read_into_cache

SEED = 1
FOLLOWED_FUNCTION = "expireIfNeeded"
COMMIT_COUNT = 40
EXAMINED_COMMITS = 3000
CODE_FILE = re.compile(r"\.(c|cs|go|h|java|js|kt|php|py|rb|rs|ts|tsx)$")
TEST_FILE = re.compile(r"(^|/)(__tests__|spec|tests?)/|_test\.|\.(spec|test)\.|Tests?\.\w+$")
LEFT_OUT_FILE = re.compile(r"(^|/)(_?examples?|benchmarks?|deno|docs?)/")


def git(repository: Path, *words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=repository).decode(errors="replace")


def first_hit(home: Home, repository: Path, *words: str) -> dict[str, object]:
    home.run(repository, "sh", "-c", f"{PROGRAM} {' '.join(words)} --json 2>/dev/null")
    return dict(json.loads(home.output().splitlines()[0])["data"])


def speed(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    home.shell(corpus, "git reset -q --hard corpus")
    paths = git(corpus, "ls-files", "*.c").splitlines()
    for path in random.Random(SEED).sample(paths, len(git(corpus, "ls-files").splitlines()) // 100):
        with (corpus / path).open("a") as file:
            file.write("/* Edited. */\n")
    home.shell(corpus, "git commit -qam edited")
    read_into_cache(home, corpus)
    function = first_hit(home, corpus, "def", NAME)
    home.run(corpus, PROGRAM, "sync")
    home.wait_for_watcher(corpus)

    ours, theirs = medians(
        5,
        home.timer(corpus, PROGRAM, "search", "--rev", "corpus", NAME),
        home.timer(corpus, "git", "grep", NAME, "corpus"),
    )
    yield Row("`search --rev`, 1% of the files changed", ours, "`git grep` at that commit", theirs, most_times=0.2)

    home.shell(corpus, f"sed -i '{function['endLine']}i might_sleep();' {function['path']}")
    home.wait_until_saves_are_synced()
    ours, status = medians(20, home.timer(corpus, PROGRAM, "impact"), home.timer(corpus, "git", "status"))
    yield Row("`impact` of an edit to one function", ours, "the target", 200, most_times=1)
    yield Row("The same", ours, "`git status`", status)
    home.stop_watchers()
    home.shell(corpus, "git reset -q --hard corpus")


def history(scratch: Path, clones: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    redis = clones / "redis"
    function = first_hit(home, redis, "def", FOLLOWED_FUNCTION)
    lines = f"{function['line']},{function['endLine']}:{function['path']}"
    ours, first, theirs = medians(
        10,
        home.timer(redis, PROGRAM, "history", FOLLOWED_FUNCTION),
        home.timer(redis, PROGRAM, "history", FOLLOWED_FUNCTION, "-m1"),
        home.timer(redis, "git", "log", "--no-patch", "-L", lines),
    )
    yield Row(f"`history {FOLLOWED_FUNCTION}`", ours, "`git log -L` with its lines", theirs, most_times=2)
    yield Row("Its first commit", first, "the same", theirs)
    home.stop_watchers()


def commits_with_tests(clone: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each commit that edited one to three sources and one or two tests, with those two lists."""
    options = ["--no-merges", "--no-renames", f"-n{EXAMINED_COMMITS}", "--name-status", "--format=%x00%H"]
    for record in git(clone, "log", *options).split("\0")[1:]:
        commit, _, listing = record.partition("\n")
        sources: list[str] = []
        tests: list[str] = []
        statuses = set()
        for line in listing.strip().splitlines():
            status, path = line.split("\t")
            if CODE_FILE.search(path) and not LEFT_OUT_FILE.search(path):
                statuses.add(status)
                (tests if TEST_FILE.search(path) else sources).append(path)
        if statuses == {"M"} and len(sources) in (1, 2, 3) and len(tests) in (1, 2):
            yield commit, sources, tests


def test_advice(scratch: Path, clones: Path) -> Iterator[str]:
    home = Home(scratch / "home")
    yield "\n| Folder | Commits | First | In the first five |\n|---|--:|--:|--:|"
    for original in sorted(path.parent for path in clones.glob("*/.git") if path.parent.name != "redis"):
        clone = home.path / original.name
        git(home.path, "clone", "-q", "--shared", str(original), str(clone))
        is_first, is_in_five = [], []
        for commit, sources, tests in list(commits_with_tests(clone))[:COMMIT_COUNT]:
            git(clone, "checkout", "-qf", f"{commit}^")
            git(clone, "checkout", commit, "--", *sources)
            words = [PROGRAM, "impact", "--tests", "-m5"]
            done = subprocess.run(words, cwd=clone, env=home.env, capture_output=True, text=True, check=False)
            if done.returncode > 1:
                raise SystemExit(f"{words} failed: {done.stderr}")
            suggested = done.stdout.splitlines()
            is_first.append(bool(set(suggested[:1]) & set(tests)))
            is_in_five.append(bool(set(suggested) & set(tests)))
        shares = f"{statistics.fmean(is_first):.3f} | {statistics.fmean(is_in_five):.3f}"
        yield f"| {original.name} | {len(is_first)} | {shares} |"
    home.stop_watchers()
