"""The built-in `symbols`: its speed on the Linux tree, and what it finds beside Universal Ctags."""

import json
import re
import resource
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import PROGRAM, Home, medians
from peers import SELECTIVE, Row, read_into_cache

NAME = SELECTIVE["literal"][0]
EDITED = "net/mac80211/status.c"
MAX_FILE_BYTES = 1 << 20
LANGUAGES = "C,C++,C#,Go,Java,JavaScript,PHP,Python,Ruby,Rust,TypeScript"
EXTENSIONS = ["c", "h", "cc", "cpp", "cs", "go", "java", "js", "ts", "tsx", "php", "py", "rb", "rs"]
FUNCTIONS = {"function", "func", "method", "methodSpec", "singletonMethod", "generator", "getter", "setter"}
TYPES = {"class", "struct", "union", "enum", "interface", "trait", "typedef", "type", "talias", "alias", "annotation"}
# Ctags' word for a Python method, for a PHP import, and for a C# `#define`.
EXCEPTIONS = {("Python", "member"): True, ("PHP", "alias"): False, ("C#", "macro"): False}
# The two may put a definition whose head spans lines on different ones.
NEAR_LINES = 3


def speed(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(corpus, "git worktree prune; git reset -q --hard corpus")
    home.run(corpus, PROGRAM, "plugin", "inspect", "symbols")
    read_into_cache(home, corpus)
    before = cpu_seconds()
    first = home.run(corpus, PROGRAM, "def", NAME)
    seconds, answer, parsed = cpu_seconds() - before, results(home), parsed_megabytes(home, corpus)
    yield Row(f"First `def`, CPU time for {parsed:.0f} MB", seconds, "2 MB a second", parsed / 2, "s", most_times=1)
    yield Row("First `def`, memory", first.megabytes, "the default limit", 1074, "MB", most_times=1)
    yield Row("Its index", home.disk_megabytes(), "the source that it parses", parsed, "MB")

    home.run(corpus, PROGRAM, "sync")
    home.shell(corpus, "sync")
    home.wait_for_watcher(corpus)
    define = home.timer(corpus, PROGRAM, "def", NAME)
    ours, uses, miss, cached = medians(
        50,
        define,
        home.timer(corpus, PROGRAM, "refs", NAME),
        home.timer(corpus, "sh", "-c", f"! {PROGRAM} def {NAME}x"),
        home.timer(corpus, PROGRAM, "search", "--cached", NAME),
    )
    yield Row("`def`", ours, "`search --cached`", cached, most_times=2)
    yield Row("`refs`", uses, "`search --cached`", cached)
    yield Row("`def` that misses, with close names", miss, "`search --cached`", cached)

    def after_edit() -> float:
        home.wait_until_saves_are_synced()
        home.shell(corpus, f"echo 'int added_{time.time_ns()};' >> {EDITED}")
        return define()

    [edited] = medians(20, after_edit)
    yield Row("`def` straight after an edit", edited, "`def`", ours, most_more=150)
    home.stop_watchers()
    home.shell(corpus, "git reset -q --hard corpus")
    yield resumed(scratch, corpus, first.seconds, answer)


def results(home: Home) -> bytes:
    """The last command's output, without the line that says what it waited for."""
    return b"".join(line for line in home.output().splitlines(keepends=True) if b"waiting for" not in line)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def parsed_megabytes(home: Home, corpus: Path) -> float:
    home.run(corpus, "git", "ls-files", "-z", *(f"*.{extension}" for extension in EXTENSIONS))
    sizes = [(corpus / name.decode()).lstat().st_size for name in home.output().split(b"\0") if name]
    return sum(size for size in sizes if size <= MAX_FILE_BYTES) / 1e6


def resumed(scratch: Path, corpus: Path, first_seconds: float, answer: bytes) -> Row:
    home = Home(scratch / "home")
    home.env["CODEINDEX_SYNC_WATCH"] = "never"
    with subprocess.Popen([PROGRAM, "def", NAME], cwd=corpus, env=home.env) as killed:
        time.sleep(first_seconds * 0.75)
        killed.send_signal(signal.SIGKILL)
    seconds = home.run(corpus, PROGRAM, "def", NAME).seconds
    if results(home) != answer:
        raise SystemExit(f"the resumed index answers {results(home)!r}, and not {answer!r}")
    return Row("First `def`, killed three quarters through: the rest", seconds, "all of it", first_seconds, "s")


def recall(scratch: Path, checkouts: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    home.run(checkouts, PROGRAM, "plugin", "inspect", "symbols")
    seconds = parsed = 0.0
    for checkout in sorted(path for path in checkouts.iterdir() if (path / ".git").exists()):
        before = cpu_seconds()
        home.run(checkout, PROGRAM, "sync", "--provider", "symbols")
        seconds, parsed = seconds + cpu_seconds() - before, parsed + parsed_megabytes(home, checkout)
        lines = defaultdict(list)
        for hit in json_lines(home, checkout, f"{PROGRAM} outline --json ."):
            if hit["type"] != "hit":
                continue
            lines[hit["data"]["path"], plain(hit["data"]["name"])].append(hit["data"]["line"])
        ctags = f"git ls-files | ctags --languages={LANGUAGES} --output-format=json --fields=+nKl -L - -f -"
        wanted = list(filter(is_compared, json_lines(home, checkout, ctags)))
        missed = [
            tag
            for tag in wanted
            if all(abs(line - tag["line"]) > NEAR_LINES for line in lines[tag["path"], plain(tag["name"])])
        ]
        share = 0.2 if checkout.name.startswith("fmt") else 0.05
        yield Row(f"Missed in {checkout.name}", len(missed), "what Ctags finds", len(wanted), "tags", most_times=share)
    yield Row(f"Indexing them all, CPU time for {parsed:.0f} MB", seconds, "2 MB a second", parsed / 2, "s", 1)


def json_lines(home: Home, checkout: Path, command: str) -> list[dict[str, Any]]:
    output = subprocess.run(command, shell=True, cwd=checkout, env=home.env, check=True, capture_output=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def plain(name: str) -> str:
    """Ctags writes `operator ==` with a space, and a C# method with the interface that it implements."""
    return name.replace(" ", "").rsplit(".", 1)[-1]


def is_compared(tag: dict[str, Any]) -> bool:
    if tag["_type"] != "tag" or re.match("__anon|[Aa]nonymous", tag["name"]):
        return False
    return EXCEPTIONS.get((tag["language"], tag["kind"]), tag["kind"] in FUNCTIONS | TYPES | {"macro"})
