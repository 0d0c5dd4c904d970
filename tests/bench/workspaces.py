"""Questions in a folder of many repositories, which are cut from the corpus.

The memory figures are upper bounds, since a child's peak is never below that of this script. Without a watcher, a
question runs git once for each repository, in at most eight at a time.
"""

import json
import random
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from measure import PROGRAM, Home, medians
from peers import RIPGREP, Row

REPOSITORIES = 50
FILES_PER_REPOSITORY = 1000
COPIES = 10
MAX_MEGABYTES = 150
SEED = 1


def prepare(home: Home, corpus: Path, folder: Path) -> None:
    """Makes `few` with the repositories, and `many` with `COPIES` clones of each."""
    if (folder / "ready").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    sources = sorted(path for path in corpus.rglob("*.[ch]") if not path.is_symlink())
    for number in range(REPOSITORIES):
        repository = folder / f"few/r{number:02}"
        for source in sources[number * FILES_PER_REPOSITORY :][:FILES_PER_REPOSITORY]:
            copy = repository / source.relative_to(corpus)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        home.shell(repository, "git init -qb main; git add -A; git commit -qm all; git repack -adq")
        for copy_number in range(COPIES):
            home.shell(folder, f"git clone -q {repository} many/{repository.name}-{copy_number}")
    (folder / "ready").touch()


def random_function(folder: Path) -> str:
    sources = sorted(folder.rglob("*.c"))
    random.Random(SEED).shuffle(sources)
    for source in sources:
        if found := re.search(rb"^int (\w{16,})\(", source.read_bytes(), re.MULTILINE):
            return found[1].decode()
    raise SystemExit(f"{folder} has no function")


def wait_for_watchers(home: Home, folder: Path) -> set[int]:
    """Returns the ids of the watchers, once each repository has one and the jobs at their start are done."""
    while True:
        home.run(folder, PROGRAM, "watch", "status", "--json")
        checkouts = json.loads(home.output())["checkouts"]
        if all(checkout["state"] == "watched" for checkout in checkouts):
            break
        if any(checkout["state"] == "scanned" for checkout in checkouts):
            raise SystemExit(f"not every repository is watched: {checkouts}")
        time.sleep(1)
    # A watcher queues these jobs one repository at a time, so the queue may be empty in between.
    log_size = None
    while log_size != (log_size := (home.state / "sync.log").stat().st_size):
        home.wait_until_saves_are_synced()
        time.sleep(2)
    return {checkout["pid"] for checkout in checkouts}


def inotify_instances(pid: int) -> int:
    return sum(path.readlink().name == "anon_inode:inotify" for path in Path(f"/proc/{pid}/fd").iterdir())


def questions(scratch: Path, corpus: Path) -> Iterator[Row]:
    folder = scratch / "workspaces"
    prepare(Home(scratch / "home"), corpus, folder)
    name = random_function(folder / "few")
    few, many = Home(scratch / "home", "peers"), Home(scratch / "plain", "peers")
    for home, workspace in [(few, folder / "few"), (many, folder / "many")]:
        for command in ["search", "def"]:
            home.run(workspace, PROGRAM, command, name)
        watchers = wait_for_watchers(home, workspace)
    yield Row("Watchers for 500 repositories", len(watchers), "the limit", 1, "", most_times=1)
    yield Row("Their inotify instances", sum(map(inotify_instances, watchers)), "the limit", 1, "", most_times=1)

    few.run(folder / "few", *RIPGREP, name)
    expected = sorted(few.output().splitlines())
    few.run(folder / "few", PROGRAM, "search", name)
    if sorted(few.output().splitlines()) != expected:
        raise SystemExit(f"search and ripgrep differ for {name}")

    ripgrep = few.timer(folder / "few", *RIPGREP, name)
    for command in ["search", "def"]:
        timers = [
            few.timer(folder / "few", PROGRAM, command, name),
            many.timer(folder / "many", PROGRAM, command, name),
        ]
        in_few, in_many, theirs = medians(15, *timers, ripgrep)
        yield Row(f"`{command}` in 50 repositories", in_few, "ripgrep", theirs, most_times=1 / 5)
        megabytes = few.run(folder / "few", PROGRAM, command, name).megabytes
        yield Row(f"`{command}` there, memory", megabytes, "the limit", MAX_MEGABYTES, "MB", most_times=1)
        yield Row(f"`{command}` in 500 repositories", in_many, "in 50", in_few, most_times=10)
    ours, theirs = medians(15, few.timer(folder / "few", PROGRAM, *RIPGREP, name), ripgrep)
    yield Row("`rg` in 50 repositories", ours, "ripgrep", theirs)

    for home in [few, many]:
        home.stop_watchers()
    few.env["CODEINDEX_SYNC_WATCH"] = "never"
    ours, theirs = medians(5, few.timer(folder / "few", PROGRAM, "search", name), ripgrep)
    yield Row("`search` in 50 repositories, no watcher", ours, "ripgrep", theirs)
