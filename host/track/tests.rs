//! Tests of baselines, journals, file tables and the index directory's lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;

use camino::Utf8PathBuf;
use fastrand::Rng;

use super::{
    Amendment, Baseline, FileState, IndexDir, LastJob, LockedIndexDir, Snapshot, StoredBaseline,
    retry_if_damaged,
};
use crate::events::{Events, Progress, SilentEvents};
use crate::model::{Change, ChangeKind};
use crate::state::files;
use crate::testing::{Scratch, seeds};

/// Returns a file whose stamp and content hash are both `version`.
fn file_state(path: &str, version: u64) -> FileState {
    FileState {
        path: path.into(),
        stamp: version,
        racy: false,
        content_hash: version,
    }
}

/// Builds a snapshot from sorted pairs of a path and a version.
fn snapshot_with(files: &[(&str, u64)]) -> Snapshot {
    let file_states: Vec<FileState> = files
        .iter()
        .map(|&(path, version)| file_state(path, version))
        .collect();
    Snapshot::from_files(None, file_states)
}

fn baseline_with(files: &[(&str, u64)]) -> Baseline {
    Baseline {
        snapshot: snapshot_with(files),
        ..Baseline::default()
    }
}

fn unfinished_baseline_with(files: &[(&str, u64)]) -> Baseline {
    Baseline {
        last_job: LastJob::Unfinished,
        ..baseline_with(files)
    }
}

/// Returns enough files for a table of three levels: `00/00` to `49/99`.
fn many_files() -> Vec<FileState> {
    let mut files = Vec::new();
    for folder in 0..50 {
        for name in 0..100 {
            files.push(file_state(&format!("{folder:02}/{name:02}"), 1));
        }
    }
    files
}

fn list_changes(baseline: &Baseline, current: &Snapshot) -> Vec<Change> {
    let indexed_files = baseline.snapshot.files("").unwrap();
    let current_files = current.files("").unwrap();
    baseline.changes(&indexed_files, &current_files)
}

/// Returns the changes in the form `+added ~modified -deleted`.
fn format_changes(baseline: &Baseline, current: &Snapshot) -> String {
    let mut parts = Vec::new();
    for change in list_changes(baseline, current) {
        let sign = match change.kind {
            ChangeKind::Added => '+',
            ChangeKind::Modified => '~',
            ChangeKind::Deleted => '-',
        };
        parts.push(format!("{sign}{}", change.path));
    }
    parts.join(" ")
}

fn changed_paths(baseline: &Baseline, current: &Snapshot) -> BTreeSet<String> {
    list_changes(baseline, current)
        .into_iter()
        .map(|change| change.path)
        .collect()
}

/// Returns the journal entry which says that the index holds `paths` as they are in `current`.
fn acknowledgement(current: &Snapshot, paths: &[String]) -> Amendment {
    paths
        .iter()
        .map(|path| (path.clone(), current.get(path).unwrap()))
        .collect()
}

fn unlocked_index_dir(scratch: &Scratch) -> IndexDir {
    IndexDir::new(&scratch.state, &scratch.target("project"))
}

fn lock_index_dir(scratch: &Scratch) -> LockedIndexDir {
    scratch.lock(&scratch.target("project"))
}

#[track_caller]
fn load_usable_baseline(index_dir: &IndexDir) -> Baseline {
    let StoredBaseline::Usable(baseline) = index_dir.load_baseline().unwrap() else {
        panic!("the baseline is not usable")
    };
    baseline
}

fn is_baseline_unusable(index_dir: &IndexDir) -> bool {
    let stored = index_dir.load_baseline().unwrap();
    matches!(stored, StoredBaseline::Unusable { .. })
}

fn store_snapshot(index_dir: &LockedIndexDir, snapshot: Snapshot) {
    let baseline = Baseline {
        snapshot,
        ..Baseline::default()
    };
    index_dir.store_baseline(&baseline).unwrap();
}

fn table_files(index_dir: &IndexDir) -> Vec<Utf8PathBuf> {
    files::list(&index_dir.path, ".files").unwrap()
}

#[test]
fn changes_are_sorted_and_of_three_kinds() {
    let baseline = baseline_with(&[("a", 1), ("c", 1), ("d", 1), ("f", 1)]);
    let current = snapshot_with(&[("b", 1), ("c", 2), ("d", 1), ("e", 1)]);
    assert_eq!(format_changes(&baseline, &current), "-a +b ~c +e -f");
}

#[test]
fn a_dirty_path_is_a_change_even_if_it_looks_the_same_or_is_gone() {
    let baseline = Baseline {
        dirty: ["came-and-went".into(), "same".into()].into(),
        ..baseline_with(&[("other", 1), ("same", 1)])
    };
    assert_eq!(
        format_changes(&baseline, &baseline.snapshot),
        "-came-and-went ~same"
    );
}

#[test]
fn a_touched_file_is_a_change_only_after_an_unfinished_job() {
    let touched_file = FileState {
        stamp: 2,
        ..file_state("a", 1)
    };
    let current = Snapshot::from_files(None, vec![touched_file]);

    let after_success = baseline_with(&[("a", 1)]);
    assert_eq!(format_changes(&after_success, &current), "");
    let after_unfinished_job = unfinished_baseline_with(&[("a", 1)]);
    assert_eq!(format_changes(&after_unfinished_job, &current), "~a");
}

#[test]
fn a_job_that_starts_over_has_a_usable_baseline_only_once_a_file_is_acknowledged() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    let current = snapshot_with(&[("a", 1), ("b", 1)]);
    let stored = index_dir.load_baseline().unwrap();
    assert!(matches!(stored, StoredBaseline::Missing));

    let starting_over = Baseline {
        last_job: LastJob::StartingOver,
        ..Baseline::default()
    };
    let journal = index_dir.begin_job(&starting_over).unwrap();
    assert!(is_baseline_unusable(&index_dir));

    journal
        .append(&acknowledgement(&current, &["a".into()]))
        .unwrap();
    let baseline = load_usable_baseline(&index_dir);
    assert_eq!(format_changes(&baseline, &current), "+b");
}

#[test]
fn the_journal_of_another_job_is_ignored() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    let current = snapshot_with(&[("a", 2)]);

    let first_baseline = unfinished_baseline_with(&[("a", 1)]);
    let journal = index_dir.begin_job(&first_baseline).unwrap();
    journal
        .append(&acknowledgement(&current, &["a".into()]))
        .unwrap();
    let first_journal_bytes = fs::read(index_dir.journal_file()).unwrap();

    let second_baseline = unfinished_baseline_with(&[("a", 3)]);
    index_dir.begin_job(&second_baseline).unwrap();
    fs::write(index_dir.journal_file(), first_journal_bytes).unwrap();

    let baseline = load_usable_baseline(&index_dir);
    assert_eq!(format_changes(&baseline, &current), "~a");
}

#[test]
fn a_stored_baseline_with_any_byte_changed_is_unusable() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    store_snapshot(&index_dir, snapshot_with(&[("a", 1), ("b", 2)]));
    let baseline = load_usable_baseline(&index_dir);
    assert_eq!(format_changes(&baseline, &snapshot_with(&[("a", 1)])), "-b");

    let table_file = table_files(&index_dir).remove(0);
    for file in [index_dir.snapshot_file(), table_file] {
        let intact_bytes = fs::read(&file).unwrap();
        for position in 0..intact_bytes.len() {
            let mut damaged_bytes = intact_bytes.clone();
            damaged_bytes[position] ^= 1;
            fs::write(&file, damaged_bytes).unwrap();
            assert!(
                is_baseline_unusable(&index_dir),
                "byte {position} of {file}"
            );
        }
        fs::write(&file, intact_bytes).unwrap();
    }
}

/// Returns a random subset of a few paths, each with a random version.
fn random_files(random: &mut Rng) -> Vec<(&'static str, u64)> {
    let mut files = Vec::new();
    for path in ["a", "b", "c\n", "d/é", "e\"", "f"] {
        let version = random.u64(..4);
        if version > 0 {
            files.push((path, version));
        }
    }
    files
}

/// A line that a test has written to a journal.
struct JournalLine<'a> {
    /// The journal's length once the line was written.
    end_offset: usize,
    paths: &'a [String],
}

/// Whatever happens to a journal, the next job gets exactly the changes whose lines did not survive.
#[test]
fn a_journal_that_is_cut_or_altered_at_any_byte_loses_no_change() {
    for seed in seeds(8) {
        let mut random = Rng::with_seed(seed);
        let mut baseline = unfinished_baseline_with(&random_files(&mut random));
        let current = snapshot_with(&random_files(&mut random));
        let all_changed = changed_paths(&baseline, &current);
        baseline.dirty = all_changed.clone();

        // Acknowledge every change, in random order, with one or two paths in each line.
        let scratch = Scratch::new();
        let index_dir = lock_index_dir(&scratch);
        let journal_file = index_dir.journal_file();
        let journal = index_dir.begin_job(&baseline).unwrap();
        let mut shuffled_paths: Vec<String> = all_changed.iter().cloned().collect();
        random.shuffle(&mut shuffled_paths);
        let mut lines = Vec::new();
        for paths in shuffled_paths.chunks(random.usize(1..3)) {
            journal.append(&acknowledgement(&current, paths)).unwrap();
            let end_offset = journal_file.metadata().unwrap().len() as usize;
            lines.push(JournalLine { end_offset, paths });
        }
        let intact_bytes = fs::read(&journal_file).unwrap();

        for position in 0..=intact_bytes.len() {
            // Cut the journal at `position`.
            fs::write(&journal_file, &intact_bytes[..position]).unwrap();
            let mut lost_paths = BTreeSet::new();
            for line in &lines {
                if line.end_offset > position {
                    lost_paths.extend(line.paths.iter().cloned());
                }
            }
            let replayed = load_usable_baseline(&index_dir);
            assert_eq!(
                changed_paths(&replayed, &current),
                lost_paths,
                "seed {seed}, cut at {position}"
            );
            // If the user reverts to the old files, every path that the job may have indexed is a change.
            assert_eq!(
                changed_paths(&replayed, &baseline.snapshot),
                all_changed,
                "seed {seed}, cut at {position}"
            );

            // Flip one bit at `position` in the complete journal.
            let Some(altered_line) = lines.iter().find(|line| line.end_offset > position) else {
                continue;
            };
            let mut altered_bytes = intact_bytes.clone();
            altered_bytes[position] ^= 1 << random.u8(..8);
            fs::write(&journal_file, altered_bytes).unwrap();
            let still_changed = changed_paths(&load_usable_baseline(&index_dir), &current);
            for path in altered_line.paths {
                assert!(
                    still_changed.contains(path),
                    "seed {seed}, altered at {position}"
                );
            }
            assert!(
                still_changed.is_subset(&all_changed),
                "seed {seed}, altered at {position}"
            );
        }
    }
}

#[test]
fn an_index_dir_has_one_writer_and_stays_locked_while_a_supervisor_shares_the_lock() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    assert!(unlocked_index_dir(&scratch).try_lock().unwrap().is_none());

    let _shared_lock = index_dir.share_lock();
    drop(index_dir);
    assert!(unlocked_index_dir(&scratch).try_lock().unwrap().is_none());
}

/// Sends the text of each `waiting` event to a channel.
struct WaitingEventSender(mpsc::Sender<String>);

impl Events for WaitingEventSender {
    fn waiting(&self, text: &str) {
        self.0.send(text.into()).unwrap();
    }

    fn warning(&self, _: &str) {}

    fn begin_task(&self, label: &str) -> Progress {
        SilentEvents.begin_task(label)
    }
}

#[test]
fn waiting_for_the_lock_is_reported() {
    let scratch = Scratch::new();
    let lock_holder = lock_index_dir(&scratch);
    let index_dir = unlocked_index_dir(&scratch);
    let (sender, receiver) = mpsc::channel();
    let waiting_thread =
        std::thread::spawn(move || index_dir.lock(&WaitingEventSender(sender)).is_ok());

    // The timeout only turns a hang into a failure.
    let message = receiver.recv_timeout(Duration::from_secs(60)).unwrap();
    assert!(message.ends_with("/project"));

    drop(lock_holder);
    assert!(waiting_thread.join().unwrap());
}

/// Returns a path that is either one of `many_files`, or sorts between or after them.
fn random_path(random: &mut Rng) -> String {
    let folder = random.u8(..52);
    let separator = ["/", "-"][random.usize(..2)];
    let name = random.u8(..100);
    format!("{folder:02}{separator}{name:02}")
}

#[test]
fn a_stored_snapshot_reads_as_a_plain_map_does_after_any_amendments() {
    for seed in seeds(3) {
        let mut random = Rng::with_seed(seed);
        let scratch = Scratch::new();
        let index_dir = lock_index_dir(&scratch);
        let mut snapshot = Snapshot::from_files(None, many_files());
        let mut model: BTreeMap<String, FileState> = many_files()
            .into_iter()
            .map(|file| (file.path.clone(), file))
            .collect();

        for step in 0..12 {
            let path_count = [1, 20, 300][random.usize(..3)];
            let mut paths = Vec::new();
            for _ in 0..path_count {
                paths.push(random_path(&mut random));
            }
            let paths_to_look_up = [random_path(&mut random), paths[0].clone()];
            let mut prefix = random_path(&mut random);
            prefix.truncate(step % 5);

            // Write or delete each path, in the model and in the stored snapshot.
            let mut updates = Vec::new();
            for path in paths {
                if random.bool() {
                    let file = file_state(&path, 2);
                    model.insert(path.clone(), file.clone());
                    updates.push((path, Some(file)));
                } else {
                    model.remove(&path);
                    updates.push((path, None));
                }
            }
            let amendment: Amendment = updates.into_iter().collect();
            store_snapshot(&index_dir, snapshot.amended(amendment).unwrap());
            snapshot = load_usable_baseline(&index_dir).snapshot;

            let context = format!("seed {seed}, step {step}");
            assert_eq!(snapshot.file_count(), model.len(), "{context}");
            assert_eq!(table_files(&index_dir).len(), 1, "{context}");
            let expected_files: Vec<FileState> = model
                .values()
                .filter(|file| file.path.starts_with(&prefix))
                .cloned()
                .collect();
            assert_eq!(
                snapshot.files(&prefix).unwrap(),
                expected_files,
                "{context}"
            );
            for path in paths_to_look_up {
                let file = snapshot.get(&path).unwrap();
                assert_eq!(file.as_ref(), model.get(&path), "{context}");
            }
        }
    }
}

#[test]
fn a_stored_table_counts_the_files_in_a_folder() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    store_snapshot(&index_dir, Snapshot::from_files(None, many_files()));

    let cases = [
        ("00", 100),
        ("40", 100),
        ("49", 100),
        ("4", 0),
        ("50", 0),
        ("!", 0),
    ];
    for (folder, expected_count) in cases {
        let snapshot = load_usable_baseline(&index_dir).snapshot;
        let count = snapshot.estimate_file_count_in(folder).unwrap();
        assert_eq!(count, expected_count, "{folder}");
    }
}

/// Stores a baseline in which this range of `many_files` has a new version.
fn store_modified_files(index_dir: &LockedIndexDir, range: Range<usize>) {
    let modified_files: Vec<FileState> = many_files()[range]
        .iter()
        .map(|file| file_state(&file.path, 2))
        .collect();
    let amendment = Amendment::from_files(modified_files);
    let snapshot = load_usable_baseline(index_dir).snapshot;
    store_snapshot(index_dir, snapshot.amended(amendment).unwrap());
}

#[test]
fn a_small_change_leaves_the_table_as_it_is_until_many_have_added_up() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    store_snapshot(&index_dir, Snapshot::from_files(None, many_files()));
    let original_tables = table_files(&index_dir);

    store_modified_files(&index_dir, 0..1);
    assert_eq!(table_files(&index_dir), original_tables);
    store_modified_files(&index_dir, 0..512);
    assert_eq!(table_files(&index_dir), original_tables);
    store_modified_files(&index_dir, 512..513);
    assert_ne!(table_files(&index_dir), original_tables);
}

#[test]
fn damage_deep_in_a_table_makes_the_baseline_unusable_once_it_is_read() {
    let scratch = Scratch::new();
    let index_dir = lock_index_dir(&scratch);
    store_snapshot(&index_dir, Snapshot::from_files(None, many_files()));

    // Change the first file's name. The block still decodes, so only its checksum shows the damage.
    let table_file = table_files(&index_dir).remove(0);
    let mut bytes = fs::read(&table_file).unwrap();
    let name_offset = bytes.windows(5).position(|name| name == b"00/00").unwrap();
    bytes[name_offset] = b'!';
    fs::write(&table_file, bytes).unwrap();

    // A lookup in another block does not notice.
    let snapshot = load_usable_baseline(&index_dir).snapshot;
    assert!(snapshot.contains("49/99").unwrap());

    // A lookup in the damaged block fails, and the retry finds no usable baseline.
    let has_first_file = retry_if_damaged(|| match index_dir.load_baseline()? {
        StoredBaseline::Usable(baseline) => baseline.snapshot.contains("00/00").map(Some),
        StoredBaseline::Missing | StoredBaseline::Unusable { .. } => Ok(None),
    });
    assert_eq!(has_first_file.unwrap(), None);
}
