"""Us as `rg`, beside real ripgrep.

Both get the same words. `-L` reads the files behind the tree's symlinks, which no index holds. `-u` and `-g` open the
folders that hold its 324 ignored files. `-z` lists every folder, as all three do in a tree with over 5,000 such files.
"""

import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import PROGRAM, Home, medians
from peers import NAME, Row, read_into_cache

WITHIN_GIT = [[], ["-t", "c"], ["--hidden", "-g", "!.git"], ["--json"], ["--vimgrep"]]
BEYOND_GIT = [["-L"], ["-u"], ["-g", "*.c"]]


def compared(home: Home, folder: Path, words: list[str], rounds: int, our_turns: int = 1) -> tuple[float, str, float]:
    """Checks that both print the same lines, and then times them."""
    programs = [str(home.path / "bin/rg"), "rg"]
    outputs = []
    for program in programs:
        home.run(folder, program, *words)
        outputs.append(sorted(line for line in home.output().splitlines() if b'"elapsed' not in line))
    if outputs[0] != outputs[1]:
        raise SystemExit(f"the results for {words} differ from ripgrep's: {[len(lines) for lines in outputs]} lines")
    ours, theirs = (home.timer(folder, program, *words) for program in programs)
    our_median, their_median = medians(rounds, lambda: statistics.median(ours() for _ in range(our_turns)), theirs)
    return our_median, "ripgrep", their_median


def label(flags: list[str]) -> str:
    return "`" + " ".join(["rg", *(f"'{word}'" if word[0] in "*!" else word for word in flags)]) + "`"


def rg(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(corpus, "git reset -q --hard corpus")
    home.run(home.path, PROGRAM, "install-rg", "bin")
    read_into_cache(home, corpus)
    yield Row("`rg` with no index", *compared(home, corpus, [NAME], 11), most_times=1.2)
    yield Row("`rg --files`", *compared(home, corpus, ["--files"], 11))

    home.run(corpus, PROGRAM, "sync")
    home.shell(corpus, "sync")
    home.wait_for_watcher(corpus)
    for flags in WITHIN_GIT:
        yield Row(label(flags), *compared(home, corpus, [*flags, NAME], 11, our_turns=5), most_times=1 / 30)
    for flags in BEYOND_GIT:
        yield Row(label(flags), *compared(home, corpus, [*flags, NAME], 11), most_times=1 / 3)
    yield Row("`rg -z`", *compared(home, corpus, ["-z", NAME], 11), most_times=1 / 3)
    yield Row("`rg` in `drivers`", *compared(home, corpus, [NAME, "drivers"], 11, our_turns=5))
    yield Row("`rg`, most files match", *compared(home, corpus, ["include"], 11), most_times=1.2)
    home.stop_watchers()
    home.env["CODEINDEX_SYNC_WATCH"] = "never"
    yield Row("`rg` with no watcher", *compared(home, corpus, [NAME], 11))
    yield Row("`rg` with no watcher, most files match", *compared(home, corpus, ["include"], 11), most_times=1.2)
    del home.env["CODEINDEX_SYNC_WATCH"]

    small = home.small_repository("small")
    home.shell(corpus, f"cp $(ls kernel/*.c | head -n 49) {small}")
    home.shell(small, "git add -A; git commit -qm more")
    home.run(small, PROGRAM, "sync")
    yield Row("`rg` in 50 indexed files", *compared(home, small, ["copy_process"], 55), most_more=5)
