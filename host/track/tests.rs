use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::mpsc;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::json;

use super::{
    Amendment, Baseline, FileState, IndexDir, LastJob, LockedIndexDir, Snapshot, StoredBaseline,
    again_if_damaged, journal_1_0,
};
use crate::events::{Events, Progress, SilentEvents};
use crate::model::{Change, ChangeKind};
use crate::state::files;
use crate::testing::{Scratch, seeds};

/// Each file's stamp is the same number as its content.
fn snapshot(files: &[(&str, u64)]) -> Snapshot {
    Snapshot::of(
        None,
        files
            .iter()
            .map(|&(path, content)| file(path, content))
            .collect(),
    )
}

fn holding(files: &[(&str, u64)]) -> Baseline {
    Baseline {
        snapshot: snapshot(files),
        ..Baseline::default()
    }
}

fn changes_to(baseline: &Baseline, now: &Snapshot) -> Vec<Change> {
    baseline.changes(
        &baseline.snapshot.files("").unwrap(),
        &now.files("").unwrap(),
    )
}

/// Such as `+added ~modified -deleted`.
fn changes(baseline: &Baseline, now: &Snapshot) -> String {
    let sign = |kind| match kind {
        ChangeKind::Added => '+',
        ChangeKind::Modified => '~',
        ChangeKind::Deleted => '-',
    };
    Vec::from_iter(
        changes_to(baseline, now)
            .iter()
            .map(|change| format!("{}{}", sign(change.kind), change.path)),
    )
    .join(" ")
}

fn changed_paths(baseline: &Baseline, now: &Snapshot) -> BTreeSet<String> {
    changes_to(baseline, now)
        .into_iter()
        .map(|change| change.path)
        .collect()
}

fn acknowledging(now: &Snapshot, paths: &[String]) -> Amendment {
    paths
        .iter()
        .map(|path| (path.clone(), now.get(path).unwrap()))
        .collect()
}

#[track_caller]
fn usable(slot: &IndexDir) -> Baseline {
    let StoredBaseline::Usable(baseline) = slot.baseline().unwrap() else {
        panic!("the baseline is not usable")
    };
    baseline
}

fn locked(scratch: &Scratch) -> LockedIndexDir {
    scratch.lock(&scratch.target("project"))
}

#[test]
fn changes_are_sorted_and_of_three_kinds() {
    let before = holding(&[("a", 1), ("c", 1), ("d", 1), ("f", 1)]);
    assert_eq!(
        changes(
            &before,
            &snapshot(&[("b", 1), ("c", 2), ("d", 1), ("e", 1)])
        ),
        "-a +b ~c +e -f"
    );
}

#[test]
fn a_dirty_path_is_a_change_even_if_it_looks_the_same_or_is_gone() {
    let before = Baseline {
        dirty: ["came-and-went".into(), "same".into()].into(),
        ..holding(&[("other", 1), ("same", 1)])
    };
    assert_eq!(changes(&before, &before.snapshot), "-came-and-went ~same");
}

#[test]
fn a_touched_file_is_a_change_only_after_an_unfinished_job() {
    let touched = Snapshot::of(
        None,
        vec![FileState {
            path: "a".into(),
            stamp: 2,
            racy: false,
            content: 1,
        }],
    );
    for (last_job, expected) in [(LastJob::Succeeded, ""), (LastJob::Unfinished, "~a")] {
        assert_eq!(
            changes(
                &Baseline {
                    last_job,
                    ..holding(&[("a", 1)])
                },
                &touched
            ),
            expected
        );
    }
}

#[test]
fn starting_over_counts_only_once_a_file_is_acknowledged() {
    let (scratch, now) = (Scratch::new(), snapshot(&[("a", 1), ("b", 1)]));
    let slot = locked(&scratch);
    assert!(matches!(slot.baseline().unwrap(), StoredBaseline::Missing));
    let journal = slot
        .begin_job(&Baseline {
            last_job: LastJob::StartingOver,
            ..Baseline::default()
        })
        .unwrap();
    assert!(matches!(
        slot.baseline().unwrap(),
        StoredBaseline::Unusable { .. }
    ));
    journal.append(&acknowledging(&now, &["a".into()])).unwrap();
    assert_eq!(changes(&usable(&slot), &now), "+b");
}

#[test]
fn the_journal_of_another_job_is_ignored() {
    let (scratch, now) = (Scratch::new(), snapshot(&[("a", 2)]));
    let slot = locked(&scratch);
    let unfinished = |files| Baseline {
        last_job: LastJob::Unfinished,
        ..holding(files)
    };
    slot.begin_job(&unfinished(&[("a", 1)]))
        .unwrap()
        .append(&acknowledging(&now, &["a".into()]))
        .unwrap();
    let earlier = fs::read(slot.journal_file()).unwrap();
    slot.begin_job(&unfinished(&[("a", 3)])).unwrap();
    fs::write(slot.journal_file(), earlier).unwrap();
    assert_eq!(changes(&usable(&slot), &now), "~a");
}

#[test]
fn a_stored_baseline_with_any_byte_changed_is_unusable() {
    let scratch = Scratch::new();
    let slot = locked(&scratch);
    slot.store_baseline(&holding(&[("a", 1), ("b", 2)]))
        .unwrap();
    assert_eq!(changes(&usable(&slot), &snapshot(&[("a", 1)])), "-b");
    for file in [slot.snapshot_file(), tables(&slot).remove(0)] {
        let whole = fs::read(&file).unwrap();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(&file, damaged).unwrap();
            assert!(
                matches!(slot.baseline().unwrap(), StoredBaseline::Unusable { .. }),
                "byte {at} of {file}"
            );
        }
        fs::write(&file, whole).unwrap();
    }
}

/// Whatever happens to a journal, the next job gets exactly the changes whose lines did not survive.
#[test]
fn a_journal_that_is_cut_or_altered_at_any_byte_loses_no_change() {
    for seed in seeds(8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut some_files = || {
            let paths = ["a", "b", "c\n", "d/é", "e\"", "f"].into_iter();
            Vec::from_iter(paths.filter_map(|path| {
                Some((path, random.u64(..4))).filter(|(_, content)| *content > 0)
            }))
        };
        let (mut before, now) = (holding(&some_files()), snapshot(&some_files()));
        let changed = changed_paths(&before, &now);
        (before.dirty, before.last_job) = (changed.clone(), LastJob::Unfinished);
        let scratch = Scratch::new();
        let slot = locked(&scratch);
        let journal = slot.begin_job(&before).unwrap();
        let mut order = Vec::from_iter(changed.iter().cloned());
        random.shuffle(&mut order);
        let write_line = |paths| {
            journal.append(&acknowledging(&now, paths)).unwrap();
            (
                slot.journal_file().metadata().unwrap().len() as usize,
                paths,
            )
        };
        // Where each line ends, and its paths.
        let lines = Vec::from_iter(order.chunks(random.usize(1..3)).map(write_line));
        let whole = fs::read(slot.journal_file()).unwrap();
        for at in 0..=whole.len() {
            fs::write(slot.journal_file(), &whole[..at]).unwrap();
            let lost = lines
                .iter()
                .filter(|(end, _)| *end > at)
                .flat_map(|(_, paths)| paths.iter().cloned());
            let replayed = usable(&slot);
            assert_eq!(
                changed_paths(&replayed, &now),
                lost.collect(),
                "seed {seed}, cut at {at}"
            );
            // If the user reverts to the earlier files, every path that the job may have touched is a change.
            assert_eq!(
                changed_paths(&replayed, &before.snapshot),
                changed,
                "seed {seed}, cut at {at}"
            );

            let Some((_, hit)) = lines.iter().find(|(end, _)| *end > at) else {
                continue;
            };
            let mut altered = whole.clone();
            altered[at] ^= 1 << random.u8(..8);
            fs::write(slot.journal_file(), altered).unwrap();
            let left = changed_paths(&usable(&slot), &now);
            assert!(
                hit.iter().all(|path| left.contains(path)) && left.is_subset(&changed),
                "seed {seed}, altered at {at}"
            );
        }
    }
}

#[test]
fn a_journal_of_1_0_is_replayed_only_if_every_line_is_whole() {
    let now = snapshot(&[("a", 2), ("b", 1)]);
    let journal = format!(
        "{}\n{}\n",
        json!({"unsettle": ["a", "b"]}),
        json!({"settle": acknowledging(&now, &["a".into()])})
    );
    let replay = |journal: &str| {
        journal_1_0::replay(Some(holding(&[("a", 1), ("b", 1)])), journal.as_bytes()).unwrap()
    };
    let whole = replay(&journal);
    assert_eq!(
        (whole.last_job, changes(&whole, &now).as_str()),
        (LastJob::Unfinished, "~b")
    );
    for damaged in ["", &journal[..journal.len() - 3]] {
        assert_eq!(replay(damaged).last_job, LastJob::StartingOver);
    }
}

#[test]
fn a_slot_has_one_writer_and_stays_locked_while_a_supervisor_shares_the_lock() {
    let scratch = Scratch::new();
    let another = || {
        IndexDir::of(&scratch.state, &scratch.target("project"))
            .try_lock()
            .unwrap()
    };
    let slot = locked(&scratch);
    assert!(another().is_none());
    let _shared = slot.share_lock();
    drop(slot);
    assert!(another().is_none());
}

struct Waits(mpsc::Sender<String>);

impl Events for Waits {
    fn waiting(&self, text: &str) {
        self.0.send(text.into()).unwrap();
    }

    fn warning(&self, _: &str) {}

    fn begin_task(&self, label: &str) -> Progress {
        SilentEvents.begin_task(label)
    }
}

#[test]
fn waiting_for_a_slot_is_announced() {
    let scratch = Scratch::new();
    let (held, wanted) = (
        locked(&scratch),
        IndexDir::of(&scratch.state, &scratch.target("project")),
    );
    let (sender, waits) = mpsc::channel();
    let waiter = std::thread::spawn(move || wanted.lock(&Waits(sender)).is_ok());
    // The limit only turns a hang into a failure.
    assert!(
        waits
            .recv_timeout(Duration::from_secs(60))
            .unwrap()
            .ends_with("/project")
    );
    drop(held);
    assert!(waiter.join().unwrap());
}

fn tables(slot: &IndexDir) -> Vec<Utf8PathBuf> {
    files::list(&slot.dir, ".files").unwrap()
}

fn file(path: &str, content: u64) -> FileState {
    FileState {
        path: path.into(),
        stamp: content,
        racy: false,
        content,
    }
}

/// Enough files for a table of three levels.
fn many_files() -> Vec<FileState> {
    (0..5000)
        .map(|number| file(&format!("{:02}/{:02}", number / 100, number % 100), 1))
        .collect()
}

#[test]
fn a_stored_snapshot_reads_as_a_plain_map_does_after_any_amendments() {
    for seed in seeds(3) {
        let (mut random, scratch) = (fastrand::Rng::with_seed(seed), Scratch::new());
        let slot = locked(&scratch);
        let mut model = BTreeMap::from_iter(
            many_files()
                .into_iter()
                .map(|file| (file.path.clone(), file)),
        );
        let mut snapshot = Snapshot::of(None, many_files());
        for step in 0..12 {
            let count = [1, 20, 300][random.usize(..3)];
            let mut path = || {
                format!(
                    "{:02}{}{:02}",
                    random.u8(..52),
                    ["/", "-"][random.usize(..2)],
                    random.u8(..100)
                )
            };
            let paths = Vec::from_iter((0..count).map(|_| path()));
            let (probes, prefix) = ([path(), paths[0].clone()], path()[..step % 5].to_owned());
            let updates = Vec::from_iter(
                paths
                    .iter()
                    .map(|path| (path.clone(), random.bool().then(|| file(path, 2)))),
            );
            for (path, file) in updates.clone() {
                model.remove(&path);
                model.extend(file.map(|file| (path, file)));
            }
            snapshot = snapshot.amended(updates.into_iter().collect()).unwrap();
            slot.store_baseline(&Baseline {
                snapshot,
                ..Baseline::default()
            })
            .unwrap();
            snapshot = usable(&slot).snapshot;
            assert_eq!(
                (snapshot.count(), tables(&slot).len()),
                (model.len(), 1),
                "seed {seed}, step {step}"
            );
            let expected = Vec::from_iter(
                model
                    .values()
                    .filter(|file| file.path.starts_with(&prefix))
                    .cloned(),
            );
            assert_eq!(
                snapshot.files(&prefix).unwrap(),
                expected,
                "seed {seed}, step {step}"
            );
            for path in probes {
                assert_eq!(
                    snapshot.get(&path).unwrap().as_ref(),
                    model.get(&path),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}

#[test]
fn a_stored_table_counts_the_files_in_a_folder() {
    let scratch = Scratch::new();
    let slot = locked(&scratch);
    slot.store_baseline(&Baseline {
        snapshot: Snapshot::of(None, many_files()),
        ..Baseline::default()
    })
    .unwrap();
    let count = |folder| usable(&slot).snapshot.rough_count(folder).unwrap();
    assert_eq!(
        ["00", "40", "49", "4", "50", "!"].map(count),
        [100, 100, 100, 0, 0, 0]
    );
}

#[test]
fn a_small_change_leaves_the_table_as_it_is_until_many_have_added_up() {
    let scratch = Scratch::new();
    let slot = locked(&scratch);
    let store = |snapshot| {
        slot.store_baseline(&Baseline {
            snapshot,
            ..Baseline::default()
        })
        .unwrap()
    };
    store(Snapshot::of(None, many_files()));
    let first = tables(&slot);
    let is_kept_after = |changed: std::ops::Range<usize>| {
        let files = many_files()
            .drain(changed)
            .map(|old| file(&old.path, 2))
            .collect();
        store(
            usable(&slot)
                .snapshot
                .amended(Amendment {
                    files,
                    deleted: Vec::new(),
                })
                .unwrap(),
        );
        tables(&slot) == first
    };
    assert_eq!(
        [0..1, 0..512, 512..513].map(is_kept_after),
        [true, true, false]
    );
}

#[test]
fn damage_deep_in_a_table_makes_the_baseline_unusable_once_it_is_read() {
    let scratch = Scratch::new();
    let slot = locked(&scratch);
    slot.store_baseline(&Baseline {
        snapshot: Snapshot::of(None, many_files()),
        ..Baseline::default()
    })
    .unwrap();
    // The block still decodes, to another name, so only its checksum can tell.
    let mut bytes = fs::read(&tables(&slot)[0]).unwrap();
    let first_name = bytes.windows(5).position(|name| name == b"00/00").unwrap();
    bytes[first_name] = b'!';
    fs::write(&tables(&slot)[0], bytes).unwrap();
    assert!(usable(&slot).snapshot.has("49/99").unwrap());
    let has_first_file = || match slot.baseline()? {
        StoredBaseline::Usable(baseline) => baseline.snapshot.has("00/00").map(Some),
        StoredBaseline::Missing | StoredBaseline::Unusable { .. } => Ok(None),
    };
    assert_eq!(again_if_damaged(has_first_file).unwrap(), None);
}
