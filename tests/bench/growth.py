"""How costs grow. Each row compares a large case with a small one.

A build's postings are bounded, but the list of files is held whole, so memory grows with their number. A search asks
each of the index's segments, and their number grows with the project. The drain is of first jobs, and a first job reads
the record of every other project to find a sibling to start from.
"""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import PROGRAM, Home, medians
from peers import Row

# A name that the tree lacks, made of words that it has.
IN_ONE_COPY = "rebalance_widget_queue"


def log_lines(scratch: Path) -> Iterator[Row]:
    def peak(lines: int) -> float:
        home = Home(scratch / "home")
        home.use_fake_server({"update": [[{"flood": lines}, {"reply": "Updated: 1"}]]})
        # Compiling the plugin takes more memory than the sync, so it must be in the cache first.
        home.run(home.path, PROGRAM, "plugin", "inspect", "mcp")
        return home.run(home.small_repository("small"), PROGRAM, "sync").megabytes

    yield Row("1,000,000 log lines, memory", peak(1_000_000), "1,000 lines", peak(1000), "MB")


def projects(scratch: Path) -> Iterator[Row]:
    def for_each(count: int) -> float:
        home = Home(scratch / "home")
        home.small_repository("small")
        home.env["CODEINDEX_SYNC_ROOT"] = str(home.path)
        queue = f"cp -R small r$n; (cd r$n; {shlex.quote(PROGRAM)} hook post-commit)"
        home.shell(home.path, f"for n in $(seq {count}); do {queue}; done")
        seconds = home.run(home.path, PROGRAM, "drain").seconds
        if f"{count} indexed".encode() not in home.output():
            raise SystemExit(f"not every project was indexed: {home.output()[-200:]!r}")
        return seconds * 1000 / count

    yield Row("`drain` of 1,000 projects, each", for_each(1000), "of 100", for_each(100))


def named_paths(scratch: Path) -> Iterator[Row]:
    def milliseconds(count: int) -> float:
        home = Home(scratch / "home")
        repository = home.small_repository("small")
        home.shell(repository, f"for n in $(seq {count}); do mkdir d$n; echo needle > d$n/file; done")
        home.run(repository, PROGRAM, "sync")
        folders = [f"d{number + 1}" for number in range(count)]
        return medians(5, home.timer(repository, PROGRAM, "search", "needle", *folders))[0]

    yield Row("`search` in 5,000 named folders", milliseconds(5000), "in 500", milliseconds(500))


def updates(scratch: Path, corpus: Path) -> Iterator[Row]:
    home = Home(scratch / "home")
    repository = home.small_repository("fs")
    home.shell(repository, f"cp -R {shlex.quote(str(corpus))}/fs/. .; git add -A; git commit -qm fs")
    home.run(repository, PROGRAM, "sync")
    search = home.timer(repository, PROGRAM, "search", "--cached", "ext4_mark_iloc_dirty")
    time_before, size_before = medians(50, search)[0], home.disk_megabytes()
    for number, path in enumerate(sorted(repository.rglob("*.c"))[:1000]):
        with path.open("a") as file:
            file.write(f"/* update {number} */\n")
        home.run(repository, PROGRAM, "sync")
    yield Row("`search --cached` after 1,000 updates", medians(50, search)[0], "before them", time_before)
    yield Row("Index size after 1,000 updates", home.disk_megabytes(), "before them", size_before, "MB")


def files(scratch: Path, corpus: Path) -> Iterator[Row]:
    def costs(copies: int, cp_flags: str = "-a") -> dict[str, float]:
        home = Home(scratch / "home")
        repository = home.small_repository("copies")
        # Borrowed objects spare minutes of hashing.
        (repository / ".git/objects/info/alternates").write_text(f"{corpus}/.git/objects\n")
        source = shlex.quote(str(corpus))
        track = f"git read-tree --prefix=$n/ $(git -C {source} rev-parse corpus)"
        copy = f"mkdir $n; cp {cp_flags} {source}/* $n/; {track}"
        home.shell(repository, f"for n in $(seq {copies}); do {copy}; done; sync")
        first = home.run(repository, PROGRAM, "sync")
        size = home.disk_megabytes()
        home.wait_for_watcher(repository)

        def edit(line: str) -> None:
            """By rename, so that a hard link's other name keeps its content."""
            home.shell(repository, f"sed -i '$a {line}' 1/kernel/fork.c")

        def sync_after_an_edit() -> float:
            edit("/* more */")
            return home.run(repository, PROGRAM, "sync").seconds

        edit(f"/* {IN_ONE_COPY} */")
        home.wait_until_saves_are_synced()
        [search] = medians(50, home.timer(repository, PROGRAM, "search", IN_ONE_COPY))
        home.configure_without_saves()
        [sync] = medians(20, sync_after_an_edit)
        home.stop_watchers()
        # Links that stayed would make later runs poll the corpus too.
        shutil.rmtree(repository)
        return {"index": first.seconds, "memory": first.megabytes, "size": size, "search": search, "sync": sync}

    ten, one, linked = costs(10), costs(1), costs(1, "-al")
    yield Row("First index of ten copies of the tree", ten["index"], "one copy", one["index"], "s")
    yield Row("First index of ten copies, memory", ten["memory"], "the limit", 400, "MB", most_times=1)
    yield Row("Index size of ten copies", ten["size"], "one copy", one["size"], "MB")
    yield Row("`search` in ten copies, with the match in one", ten["search"], "one copy", one["search"], most_times=2)
    yield Row("`sync` after one edit in ten copies", ten["sync"], "one copy", one["sync"], most_times=2)
    yield Row("`search` in a copy made of hard links", linked["search"], "a plain copy", one["search"])
