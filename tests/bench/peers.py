"""Us beside the peers.

Settings are the defaults, except that `onSave` is off for the syncs, so that they have the work to do. Search results
are first compared with ripgrep's. The server in the MCP sync is a scripted one that does no work. Figures that are
taken once, such as a worktree's first sync, vary more than the medians do. That sync reads every file once, to learn
that it equals its sibling's, so it is slower when the files are not in the page cache.

Names and patterns are drawn as names.py says. Each is timed five times, and once with ripgrep, and the rows give the
median and the 90th percentile of the ratios. `serve` keeps no answers, regexes or file contents, so a repeated search
is no faster. A pattern is slow if it has so few letters in a row that large files hold all their trigrams.
"""

import json
import math
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import names
from measure import FAKE_SERVER, PROGRAM, Home, Served, medians

RIPGREP = ["rg", "--hidden", "--glob=!.git", "--line-number"]
NAME = "ieee80211_tx_status_ext"
"""For the rows that need only one name."""
SEED = 1


@dataclass
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    unit: str = "ms"
    most_times: float | None = None
    most_more: float | None = None

    def __str__(self) -> str:
        if self.most_times is not None:
            shown = f"1/{1 / self.most_times:.0f}" if self.most_times < 0.1 else f"{self.most_times:.3g}×"
            target, is_met = f"≤ {shown}", self.ours <= self.theirs * self.most_times
        elif self.most_more is not None:
            target, is_met = f"< +{self.most_more:g} {self.unit}", self.ours < self.theirs + self.most_more
        else:
            target, is_met = "", True
        figures = f"{self.ours:.1f} {self.unit} | {self.peer} | {self.theirs:.1f} {self.unit}"
        ratio = f"{self.ours / self.theirs:.3g}" if self.theirs else ""
        return f"| {self.work} | {figures} | {ratio} | {target}{'' if is_met else ', missed'} |"


def hooks(scratch: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    repository = home.small_repository("small")
    home.run(repository, PROGRAM, "sync")
    hook, node = medians(
        50, home.timer(repository, PROGRAM, "hook", "post-commit"), home.timer(repository, "node", "-e", "")
    )
    yield Row("`hook`", hook, "empty Node program", node, most_times=0.125)
    yield Row("`git commit`, config hooks", *commit(scratch), most_more=10)
    yield Row("`git commit`, dispatchers", *commit(scratch, "--hooks-dir", "~/hooks"), most_more=20)


def commit(scratch: Path, *install: str) -> tuple[float, str, float]:
    hooked, plain = Home(scratch / "home", "git"), Home(scratch / "plain", "git")
    repositories = {home: home.small_repository("small") for home in [hooked, plain]}
    hooked.run(repositories[hooked], PROGRAM, "sync")
    hooked.run(repositories[hooked], PROGRAM, "install", *install)

    def once(home: Home) -> float:
        # So that each commit pays for starting a drain.
        hooked.wait_until_idle()
        home.shell(repositories[home], "echo more >> a")
        return home.run(repositories[home], "git", "commit", "-qam", "more").seconds

    ours, theirs = medians(30, lambda: once(hooked), lambda: once(plain))
    hooked.wait_until_idle()
    return ours, "the same without us", theirs


def mcp(scratch: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    repository, folder = home.small_repository("small"), home.use_fake_server({})
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "update", "arguments": {"projectPath": str(repository)}}},
    ]
    script = f"printf '%s\\n' {shlex.join(map(json.dumps, messages))} | {shlex.join([FAKE_SERVER, str(folder)])}"

    def sync() -> float:
        home.shell(repository, f"echo more >> a; git commit -qam more; rm -f {shlex.quote(str(folder))}/events.jsonl")
        return home.run(repository, PROGRAM, "sync").seconds

    ours, bare = medians(30, sync, home.timer(repository, "sh", "-c", script))
    yield Row("MCP sync", ours, "the same calls from `sh`", bare, most_more=25)


def read_into_cache(home: Home, checkout: Path) -> None:
    """So that what runs next does not wait for the disk."""
    home.run(checkout, *RIPGREP, "--count", "include")


def index(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home", "peers")
    home.shell(corpus, "git worktree prune; git reset -q --hard corpus; git status --short")
    home.run(corpus, PROGRAM, "plugin", "inspect", "local")
    read_into_cache(home, corpus)
    cindex, first = home.run(corpus, "cindex", str(corpus)), home.run(corpus, PROGRAM, "sync")
    size = home.disk_megabytes()
    yield Row("First index", first.seconds, "`cindex`", cindex.seconds, "s", most_times=0.6)
    yield Row("First index, memory", first.megabytes, "the limit", 400, "MB", most_times=1)
    yield Row("Index size", size, "`cindex`", (home.path / ".csearchindex").stat().st_size / 1e6, "MB", most_times=1.5)
    home.shell(corpus, "sync")
    watcher = home.wait_for_watcher(corpus)
    yield from searches(home, corpus)
    yield from syncs(home, corpus)
    yield from watcher_costs(home, corpus, watcher)

    worktree, before = home.path / "worktree", home.disk_megabytes()
    home.shell(corpus, f"git worktree add -q --detach {shlex.quote(str(worktree))}; sync")
    read_into_cache(home, worktree)
    seconds = home.run(worktree, PROGRAM, "sync").seconds
    yield Row("First `sync` of a worktree", seconds, "the first index", first.seconds, "s", most_times=0.1)
    yield Row(
        "First `sync` of a worktree, disk",
        home.disk_megabytes() - before,
        "the first index",
        size,
        "MB",
        most_times=0.1,
    )
    home.shell(corpus, f"git worktree remove --force {shlex.quote(str(worktree))}")
    home.stop_watchers()

    clone = home.path / "clone"
    home.shell(corpus, f"git clone -q . {shlex.quote(str(clone))}; sync")
    read_into_cache(home, clone)
    seconds = home.run(clone, PROGRAM, "sync").seconds
    if b"starting from the index of" not in home.output():
        raise SystemExit(f"the clone was indexed from nothing: {home.output()!r}")
    yield Row("First `sync` of a second clone", seconds, "the first index", first.seconds, "s", most_times=0.15)
    home.stop_watchers()


def syncs(home: Home, corpus: Path) -> Iterator[Row]:
    def after_a_commit() -> float:
        home.shell(corpus, "echo '/* more */' >> kernel/fork.c; git commit -qm more kernel/fork.c")
        seconds = home.run(corpus, PROGRAM, "sync").seconds
        if b"1 modified" not in home.output():
            raise SystemExit(f"the sync did not have the commit to index: {home.output()!r}")
        return seconds

    home.configure_without_saves()
    status = home.timer(corpus, "git", "status")
    ours, git = medians(15, after_a_commit, status)
    yield Row("`sync` after a one-file commit", ours, "`git status`", git, most_times=0.25)
    unwatched = ["env", "CODEINDEX_SYNC_WATCH=never", PROGRAM]
    timers = [home.timer(corpus, *unwatched, *words) for words in [["sync"], ["search", NAME]]]
    sync, search, git = medians(15, *timers, status)
    yield Row("`sync` with no watcher, nothing changed", sync, "`git status`", git, most_times=0.6)
    yield Row("`search` with no watcher, literal", search, "`git status`", git, most_times=0.6)


def watcher_costs(home: Home, corpus: Path, pid: int) -> Iterator[Row]:
    def figure(*names: str) -> int:
        fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return sum(int(fields[name].split()[0]) for name in names)

    yield Row("The watcher, peak memory", figure("VmHWM") / 1000, "the limit", 30, "MB", most_times=1)
    home.wait_until_saves_are_synced()
    switches = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
    before = figure(*switches)
    time.sleep(10)
    home.run(corpus, *RIPGREP, NAME)
    woken = figure(*switches) - before
    yield Row("The watcher, idle for 10 s and then under ripgrep", woken, "the limit", 0, "wake-ups", most_times=1)


def time_search(home: Home, corpus: Path, served: Served, pattern: list[str]) -> dict[str, float]:
    """Checks that each way to search finds the lines that ripgrep finds. Returns the milliseconds of each."""
    times = {"ripgrep": home.run(corpus, *RIPGREP, *pattern).seconds * 1000}
    expected = sorted(home.output().splitlines())
    home.run(corpus, PROGRAM, "search", *pattern)
    if sorted(home.output().splitlines()) != expected:
        raise SystemExit(f"the results for {pattern} differ from ripgrep's")
    # `serve` shortens long lines, and cuts a long list.
    replied = served.search(pattern)[1]
    is_cut = any(line.startswith(b"[") for line in replied)
    if not is_cut and sorted(map(place_of, replied)) != sorted(map(place_of, expected)):
        raise SystemExit(f"the results for {pattern} through `serve` differ from ripgrep's")

    ours, peer = home.timer(corpus, PROGRAM, "search", *pattern), home.timer(corpus, "csearch", "-n", *pattern)
    times["search"], times["serve"] = medians(5, ours, lambda: served.search(pattern)[0])
    [times["csearch"]] = medians(3, peer)
    return times


def place_of(line: bytes) -> list[bytes]:
    return line.split(b":")[:2]


def percentile_rows(
    work: str, times: list[tuple[float, float]], peer: str, targets: tuple[float | None, float | None]
) -> Iterator[Row]:
    """`times` has our time and the peer's for each input. Gives the inputs with the median and the 90th ratio."""
    by_ratio = sorted(times, key=lambda pair: pair[0] / pair[1])
    for label, share, target in [("median", 0.5, targets[0]), ("90th percentile", 0.9, targets[1])]:
        ours, theirs = by_ratio[math.ceil(share * len(by_ratio)) - 1]
        yield Row(f"{work}, {label}", ours, peer, theirs, most_times=target)


def random_searches(home: Home, corpus: Path) -> Iterator[Row]:
    drawn = names.draw(home, corpus, SEED)
    patterns_by_kind = {
        "names": [[name.text] for name in drawn],
        "regexes": [[name.regex] for name in drawn],
        "names with -i": [["-i", name.text] for name in drawn],
    }
    served = Served(home, corpus)
    for kind, patterns in patterns_by_kind.items():
        times = [time_search(home, corpus, served, pattern) for pattern in patterns]
        search_targets = (1 / 80, 1 / 40) if kind == "names" else (None, None)
        for way, targets in [("search", search_targets), ("serve", (1 / 150, None)), ("csearch", (None, None))]:
            pairs = [(taken[way], taken["ripgrep"]) for taken in times]
            yield from percentile_rows(f"`{way}`, random {kind}", pairs, "ripgrep", targets)
    served.close()


def searches(home: Home, corpus: Path) -> Iterator[Row]:
    yield from random_searches(home, corpus)
    search = home.timer(corpus, PROGRAM, "search", NAME)

    def after_an_edit() -> float:
        home.shell(corpus, "echo '/* edit */' >> kernel/exit.c")
        return search()

    edited, unedited = medians(30, after_an_edit, search)
    yield Row("`search` straight after an edit, literal", edited, "with no edit", unedited)
    home.shell(corpus, "git checkout -q kernel/exit.c")
    home.wait_until_saves_are_synced()
    check_against_ripgrep(home, corpus, ["include"])
    ours, ripgrep = medians(
        7, home.timer(corpus, PROGRAM, "search", "--cached", "include"), home.timer(corpus, *RIPGREP, "include")
    )
    yield Row("`search --cached`, most files match", ours, "ripgrep", ripgrep, most_times=1.5)


def check_against_ripgrep(home: Home, corpus: Path, pattern: list[str]) -> None:
    outputs = []
    for command in [RIPGREP, [PROGRAM, "search"], [PROGRAM, "search", "--cached"]]:
        home.run(corpus, *command, *pattern)
        outputs.append(sorted(home.output().splitlines()))
    if not outputs[0] == outputs[1] == outputs[2]:
        raise SystemExit(f"the results for {pattern} differ from ripgrep's: {[len(lines) for lines in outputs]} lines")
