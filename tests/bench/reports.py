"""`ask` with whole reports, and `map`: their speed, and how soon `ask` names the file that a fix changed.

--reports holds the reports of SWE-bench Lite (Princeton NLP, MIT) as `reports.json`, and clones of sympy, pytest,
sphinx, xarray, pylint, requests and flask. Each report is asked at the commit before its fix. Most misses are reports
of a wrong result in sympy, whose cause is in a file that shares no telling word with them. The weights were checked on
the 156 reports for Django, matplotlib and scikit-learn. Three rules on a file's kind came from reading the misses among
the 130 that are scored, which get 0.50 (first) and 0.78 (in the first five) without them.

The commit messages are those of 25 words or more in --histories, which ask.py describes.
"""

import json
import re
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from changes import git
from measure import PROGRAM, Home, medians
from peers import Row, read_into_cache
from symbols import EXTENSIONS

REPORT_BYTES = 5000
REPORT_START = """Connection stalls after a retransmission timeout
WARNING: tcp_retransmit_timer was called with an empty write queue
Call Trace:
 tcp_retransmit_timer+0x1a/0x9c0
 tcp_write_timer_handler+0x17c/0x280
 call_timer_fn+0x27/0x130

"""
MESSAGES_PER_CLONE = 100
MIN_MESSAGE_WORDS = 25


def speed(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    read_into_cache(home, corpus)
    report = (REPORT_START + (corpus / "Documentation/networking/scaling.rst").read_text())[:REPORT_BYTES]
    for provider in ["ranked", "symbols"]:
        home.run(corpus, PROGRAM, "sync", "--provider", provider)
    home.wait_for_watcher(corpus)
    asking, mapping = medians(10, home.timer(corpus, PROGRAM, "ask", report), home.timer(corpus, PROGRAM, "map"))
    yield Row("`ask`, a report of 5 kB", asking, "the target", 300, most_times=1)
    yield Row("`map`", mapping, "the target", 1000, most_times=1)
    home.stop_watchers()


def first_files(home: Home, clone: Path, question: str) -> list[str]:
    words = [PROGRAM, "ask", "--json", "-m30", "-"]
    done = subprocess.run(words, cwd=clone, env=home.env, input=question, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(f"{words} failed: {done.stderr}")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return list(dict.fromkeys(row["data"]["path"] for row in rows if row["type"] == "hit"))


def shares(name: str, outcomes: list[tuple[str, list[str]]]) -> str:
    """Each outcome is the file that was wanted, and the files that were found."""
    first, in_five = (statistics.fmean(wanted in found[:count] for wanted, found in outcomes) for count in (1, 5))
    return f"| {name} | {len(outcomes)} | {first:.3f} | {in_five:.3f} |"


def locating(scratch: Path, folder: Path, histories: Path) -> Iterator[str]:
    home = Home(scratch / "home")
    yield "\n| Questions | Number | First | In the first five |\n|---|--:|--:|--:|"
    outcomes = []
    for report in json.loads((folder / "reports.json").read_bytes()):
        clone = folder / report["repo"].split("/")[1]
        fixed = re.findall(r"^diff --git a/(\S+)", report["golden_patch"], re.MULTILINE)
        if clone.is_dir() and len(fixed) == 1:
            git(clone, "checkout", "-qf", report["base_commit"])
            outcomes.append((fixed[0], first_files(home, clone, report["problem_statement"])))
    yield shares("Bug reports", outcomes)
    yield commit_messages(home, histories)


def commit_messages(home: Home, histories: Path) -> str:
    outcomes = []
    for clone in sorted(path.parent for path in histories.glob("*/.git")):
        for message, path in list(long_messages(clone))[:MESSAGES_PER_CLONE]:
            outcomes.append((path, first_files(home, clone, message)))
    return shares("Whole commit messages", outcomes)


def long_messages(clone: Path) -> Iterator[tuple[str, str]]:
    """Yields the message of each commit that has a body and changed one source file, with that file."""
    log = git(clone, "log", "--no-merges", "--no-renames", "--format=%x00%B%x01", "--name-only", "-2000")
    for record in log.split("\0")[1:]:
        message, _, listing = record.partition("\x01")
        code = [path for path in listing.split() if path.rpartition(".")[2] in EXTENSIONS]
        source = [path for path in code if not re.search("test|spec", path, re.IGNORECASE)]
        if len(message.split()) >= MIN_MESSAGE_WORDS and len(source) == 1 and (clone / source[0]).is_file():
            yield message, source[0]
