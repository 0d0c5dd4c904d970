"""Measures codeindex-sync beside its peers, and prints the figures that docs/performance.md draws on.

Needs Debian's linux-source-6.1, codesearch, fzf and universal-ctags, and Node.

A whole run takes about half an hour after the release build. Some parts need inputs, which the docstrings of these
files describe: symbols.py for --checkouts and --earlier, references.py for --references, ask.py for --labels and
--histories, reports.py for --reports, and changes.py for --clones.
"""

import argparse
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import ask
import changes
import growth
import peers
import references
import reports
import stand_in
import symbols
import warm
import workspaces
from measure import SOURCE, Home

ARCHIVE = Path("/usr/src/linux-source-6.1.tar.xz")


def prepare_corpus(scratch: Path) -> Path:
    corpus = scratch / "linux-source-6.1"
    if not (corpus / ".git/refs/tags/corpus").exists():
        if not ARCHIVE.exists():
            raise SystemExit(f"{ARCHIVE} is missing; run: apt-get install linux-source-6.1 codesearch")
        # Debian ends .gitignore with a rule that ignores everything.
        unpack = f"rm -rf {corpus.name}; tar xf {ARCHIVE}; cd {corpus.name}; sed -i '\\|^/\\*$|d' .gitignore"
        Home(scratch / "home").shell(
            scratch, f"{unpack}; git init -qb main; git add -A; git commit -qm all; git tag corpus"
        )
    return corpus


def main() -> None:
    parts: dict[str, Callable[[Path], Iterator[peers.Row | str]]] = {
        # First, since the peak memory of a child is never below this script's own.
        "log-lines": growth.log_lines,
        "hooks": peers.hooks,
        "mcp": peers.mcp,
        "warm": warm.questions,
        "index": lambda scratch: peers.index(scratch, prepare_corpus(scratch)),
        "rg": lambda scratch: stand_in.rg(scratch, prepare_corpus(scratch)),
        "symbols": lambda scratch: symbols.speed(scratch, prepare_corpus(scratch)),
        "first-use": lambda scratch: symbols.first_use(scratch, checkouts, arguments.earlier.resolve()),
        "recall": lambda scratch: symbols.recall(scratch, checkouts),
        "resolving": lambda scratch: references.scores(scratch, resolved_checkouts),
        "ask": lambda scratch: ask.speed(scratch, prepare_corpus(scratch)),
        "ranking": lambda scratch: ask.ranking(scratch, checkouts, labels, histories),
        "reports": lambda scratch: reports.speed(scratch, prepare_corpus(scratch)),
        "locating": lambda scratch: reports.locating(scratch, arguments.reports.resolve(), histories),
        "changes": lambda scratch: changes.speed(scratch, prepare_corpus(scratch)),
        "history": lambda scratch: changes.history(scratch, clones),
        "test-advice": lambda scratch: changes.test_advice(scratch, clones),
        "workspaces": lambda scratch: workspaces.questions(scratch, prepare_corpus(scratch)),
        "projects": growth.projects,
        "named-paths": growth.named_paths,
        "updates": lambda scratch: growth.updates(scratch, prepare_corpus(scratch)),
        "files": lambda scratch: growth.files(scratch, prepare_corpus(scratch)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="run this part; repeat it for several")
    parser.add_argument("--scratch", type=Path, default=SOURCE / "target/bench", help="takes about 20 GB")
    parser.add_argument("--earlier", type=Path, default=SOURCE / "target/bench/earlier", help="a binary, for first-use")
    inputs = {
        "checkouts": ("*/.git", ["first-use", "recall", "ranking"]),
        "labels": ("*.json", ["ranking"]),
        "histories": ("*/.git", ["ranking", "locating"]),
        "reports": ("reports.json", ["locating"]),
        "references": ("*/.git", ["resolving"]),
        "clones": ("*/.git", ["history", "test-advice"]),
    }
    for name in inputs:
        parser.add_argument(f"--{name}", type=Path, default=SOURCE / "target/bench" / name, help="a folder of them")
    arguments = parser.parse_args()
    scratch = arguments.scratch.resolve()
    checkouts = arguments.checkouts.resolve()
    labels = arguments.labels.resolve()
    histories = arguments.histories.resolve()
    clones = arguments.clones.resolve()
    resolved_checkouts = arguments.references.resolve()
    for name, (pattern, users) in inputs.items():
        if set(users) & set(arguments.only or parts) and not any(getattr(arguments, name).glob(pattern)):
            raise SystemExit(f"{getattr(arguments, name)} has no {name}; --help names the docstring that lists them")
    subprocess.run(["cargo", "build", "--release", "--locked", "--bins", "--examples"], cwd=SOURCE, check=True)
    subprocess.run([SOURCE / "tests/real/install", "git", "jcodemunch", "peers"], check=True)
    print("| Work | Ours | Compared with | Its figure | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for name in arguments.only or parts:
        for row in parts[name](scratch):
            print(row, flush=True)


if __name__ == "__main__":
    main()
