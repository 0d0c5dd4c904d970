//! We work within a machine's limits, and say which one is in the way.

use crate::support::*;

#[test]
fn a_file_that_is_too_large_for_the_plugins_memory_is_said_to_be_and_is_searched() {
    let world = World::new();
    let entry = json!({"name": "local", "plugin": "local", "maxMemoryMb": 64, "settings": {"maxFileBytes": 200_000_000}});
    world.configure(json!({"providers": [entry]}));
    let repo = world.repo("r");
    repo.write("big", "needle\n...".repeat(10_000));
    std::fs::File::options()
        .write(true)
        .open(repo.dir.join("big"))
        .unwrap()
        .set_len(100 << 20)
        .unwrap();
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via local (attempt 1/1)
    $TIME [local:info] skipped big: it is larger than maxMemoryMb, or than 1 GiB, so every search reads it
    $TIME [ok] $HOME/workspace/r — 2 files (via local)
    ");
    assert_snapshot!(repo.run(&["list"]), @"
    $HOME/workspace/r
    ✔ local: indexed, 1 file, 1 skipped: larger than maxMemoryMb, or than 1 GiB
    ");
    assert_snapshot!(repo.search(&["-l", "needle"]), @"big");
}

#[cfg(target_os = "linux")]
#[test]
fn four_gigabytes_of_address_space_are_enough_on_many_cores() {
    let world = World::new();
    world.serve(json!({}), json!({"alongside": true}));
    // With a cache of its own, since compiling is what starts the many threads.
    let script = format!(
        "ulimit -v 4000000; export RAYON_NUM_THREADS=64 CODEINDEX_SYNC_CACHE=~/cache; '{PROGRAM}' sync; '{PROGRAM}' search --cached alpha"
    );
    let repo = world.repo("r");
    repo.shell("touch $(seq 2000)").ok();
    assert_eq!(repo.shell(&script).ok().says("a.txt:1:alpha").stderr, "");
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_server_sleeps() {
    let world = World::new();
    let mut served = Served::start(world.repo("r").command(PROGRAM));
    assert_eq!(
        served.call("search", json!({"pattern": "alpha"})),
        (false, "a.txt:1:alpha".into())
    );
    let count = format!(
        "cat /proc/{}/task/*/status | grep ctxt_switches || :",
        served.process.id()
    );
    let switches = || world.at("").shell(&count).says("ctxt_switches").stdout;
    wait_until(
        "no thread wakes for longer than our slowest polling",
        || {
            let before = switches();
            std::thread::sleep(std::time::Duration::from_millis(1500));
            switches() == before
        },
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare, and leave to mount a tmpfs in it"]
fn a_full_disk_is_named_leaves_nothing_behind_and_stops_no_search() {
    let world = World::new();
    world.add_unruly(json!({"do": "list"}));
    let repo = world.repo("r");
    let script = world.script(
        "full.sh",
        r#"set -e
        state=~/.local/state/codeindex-sync; cp -a $state ~/before
        mount -t tmpfs -o size=8m,mode=700 none $state; cp -a ~/before/. $state
        "$1" sync > /dev/null
        for n in $(seq 100); do { echo "fresh$n"; head -c 20000 /dev/urandom | base64; } > "f$n"; done
        cat /dev/zero > $state/filler 2> /dev/null || truncate -s -200K $state/filler
        "$1" sync --provider local && exit 9
        echo "files: $(ls $state/indexes/*local*/data | wc -l)"
        sed -i 's/"list"/"disk"/' ~/.config/codeindex-sync/config.json
        "$1" sync --provider unruly && exit 9
        cat /dev/zero >> $state/filler 2> /dev/null || :
        "$1" sync && exit 9
        "$1" search -lw fresh7
        rm $state/filler
        "$1" sync --provider local"#,
    );
    let run = Run::of(
        repo.command("unshare")
            .args(["--map-root-user", "--mount"])
            .arg(script)
            .arg(PROGRAM),
    )
    .ok();
    let failures = run.tagged("give-up");
    assert_has(failures[0], "No space left on device");
    assert_has(failures[1], "the disk is full");
    run.says("files: 2\n")
        .complains("free some space")
        .says("\nf7\n")
        .says("100 added");
}

#[test]
#[ignore = "needs unshare, and leave to mount a tmpfs in it"]
fn freeing_space_needs_no_space() {
    let world = World::new();
    world.add_unruly(json!({"do": "list"}));
    let (repo, gone) = (world.repo("r"), world.repo("gone"));
    let script = world.script(
        "full.sh",
        r#"set -e
        cp -a ~/.local ~/.config ~/tmp
        mount -t tmpfs -o size=8m none ~/.local; cp -a ~/tmp/.local/. ~/.local
        mv ~/.config ~/.local; ln -s .local/.config ~/.config
        "$1" sync > /dev/null; "$1" ask alpha > /dev/null; "$1" sync "$2" > /dev/null; rm -rf "$2"
        full() { cat /dev/zero >> ~/.local/filler 2> /dev/null || :; "$@" > /dev/null; }
        left() { ls ~/.local/state/codeindex-sync/indexes | wc -l; }
        left; full "$1" cleanup --apply
        left; full "$1" remove --provider ranked
        left; full "$1" plugin remove unruly
        left; full "$1" remove
        left"#,
    );
    let mut command = repo.command("unshare");
    let run = Run::of(
        command
            .args(["--map-root-user", "--mount"])
            .arg(script)
            .args([PROGRAM, gone.path()]),
    )
    .ok();
    assert_eq!(run.stdout, "5\n3\n2\n1\n0\n");
}
