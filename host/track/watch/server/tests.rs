//! Changes that watchers are known to miss, with real git and inotify but no watcher process.
//!
//! Each comparison runs straight after its change, with no pause, and must equal a full scan.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::Instant;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use fastrand::Rng;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::change_recorder::ChangeRecorder;
use super::inotify::Inotify;
use crate::checkout::Ignore;
use crate::git::Repository;
use crate::model::ChangeKind;
use crate::search::ripgrep::RipgrepRules;
use crate::testing::{Scratch, random_script, seeds};
use crate::track::comparison::{Comparison, FileSource, ProjectOnDisk, Watcher};
use crate::track::listing::ListedPaths;
use crate::track::saved_scan::SavedScan;
use crate::track::scan::Scan;
use crate::track::watch::{ChangesResponse, WatcherToken};
use crate::track::{Baseline, Diff, LockedIndexDir, ScanDepth, StoredBaseline};

/// A project in the checkout `r`, with a watcher and an index.
struct WatchedProject {
    scratch: Scratch,
    repository: Repository,
    project: Utf8PathBuf,
    index_dir: LockedIndexDir,
    ignore: Ignore,
    recorder: RefCell<ChangeRecorder>,
    /// Whether the last comparison scanned the whole project.
    has_scanned: Cell<bool>,
    /// A script that runs when the next full scan starts.
    during_next_scan: Cell<Option<&'static str>>,
}

impl Watcher for WatchedProject {
    fn ask(&self, since: Option<WatcherToken>) -> Option<ChangesResponse> {
        let mut recorder = self.recorder.borrow_mut();
        let outcome = recorder.catch_up_for_client(Instant::now()).unwrap();
        Some(ChangesResponse {
            token: outcome.ok()?,
            changes: recorder.changes_since(since),
            walk_differences: None,
            watched_folders: recorder.watched_folder_count(),
            file_system_summary: None,
        })
    }
}

impl FileSource for WatchedProject {
    fn scan_all(&self) -> Result<Scan> {
        self.has_scanned.set(true);
        if let Some(script) = self.during_next_scan.take() {
            self.shell(script);
        }
        self.on_disk().scan_all()
    }

    fn scan_paths(&self, listed: ListedPaths) -> Result<Scan> {
        self.on_disk().scan_paths(listed)
    }
}

impl WatchedProject {
    /// Runs `setup_script` in a new checkout, and then watches and syncs the whole checkout.
    fn new(setup_script: &str) -> Self {
        Self::in_folder("r", setup_script)
    }

    fn in_folder(project: &str, setup_script: &str) -> Self {
        let scratch = Scratch::new();
        let repository = scratch.repository("r");
        scratch.shell("r", setup_script);
        let recorder = ChangeRecorder::new(
            &repository.top,
            Vec::new(),
            &RipgrepRules,
            &Inotify::new().unwrap(),
        )
        .unwrap();
        let watched = Self {
            repository,
            project: scratch.dir.join(project),
            index_dir: scratch.lock(&scratch.target(project)),
            ignore: Ignore::default(),
            recorder: RefCell::new(recorder),
            has_scanned: Cell::new(false),
            during_next_scan: Cell::new(None),
            scratch,
        };
        watched.sync();
        watched
    }

    #[track_caller]
    fn shell(&self, script: &str) {
        self.scratch.shell("r", script);
    }

    fn on_disk(&self) -> ProjectOnDisk<'_> {
        ProjectOnDisk {
            project: &self.project,
            repository: &self.repository,
            saved_listing_file: self.index_dir.saved_listing_file(),
        }
    }

    fn watched_folder_count(&self) -> usize {
        self.recorder.borrow().watched_folder_count()
    }

    /// Compares the project with its baseline through the watcher. Fails unless a full scan gives
    /// the same result.
    #[track_caller]
    fn diff(&self) -> Diff {
        let baseline = match self.index_dir.load_baseline().unwrap() {
            StoredBaseline::Usable(baseline) => baseline,
            StoredBaseline::Missing => Baseline::default(),
            StoredBaseline::Unusable { reason, .. } => panic!("{reason}"),
        };
        let saved_scan_file = self.index_dir.saved_scan_file();
        let project_folder = self.project.strip_prefix(&self.repository.top).unwrap();
        let comparison = Comparison {
            project: &self.project,
            project_folder: project_folder.to_string(),
            file_source: self,
            watcher: self,
            saved_scan_file: &saved_scan_file,
            baseline: &baseline,
            ignore: &self.ignore,
            depth: ScanDepth::Content,
        };

        self.has_scanned.set(false);
        let saved_scan = SavedScan::load(&saved_scan_file).map(Box::new);
        let since = saved_scan.as_ref().map(|saved_scan| saved_scan.token);
        let diff = match self.ask(since) {
            Some(answer) => comparison.trust_watcher(answer, saved_scan).unwrap(),
            None => comparison.run_full_scan().unwrap(),
        };

        let full_scan = self.on_disk().scan_all().unwrap();
        let expected = comparison.finish_full_scan(full_scan).unwrap();
        assert_eq!(format_diff(&diff), format_diff(&expected));
        diff
    }

    /// Returns the changes since the last `sync`, and says so if the watcher did not know them.
    #[track_caller]
    fn changes(&self) -> String {
        self.describe(&self.diff())
    }

    /// Works like `changes`, and then stores a new baseline, as a successful job does.
    #[track_caller]
    fn sync(&self) -> String {
        let mut diff = self.diff();
        let description = self.describe(&diff);
        self.index_dir.store_scan(&mut diff).unwrap();
        let baseline = Baseline {
            snapshot: diff.working_tree.snapshot,
            ..Baseline::default()
        };
        self.index_dir.store_baseline(&baseline).unwrap();
        description
    }

    fn describe(&self, diff: &Diff) -> String {
        if self.has_scanned.get() {
            format!("by a scan: {}", format_diff(diff))
        } else {
            format_diff(diff)
        }
    }
}

/// Returns the diff in the form `+added ~modified -deleted nested:folder left-out:file`.
fn format_diff(diff: &Diff) -> String {
    let mut parts = Vec::new();
    for change in &diff.changes {
        let sign = match change.kind {
            ChangeKind::Added => '+',
            ChangeKind::Modified => '~',
            ChangeKind::Deleted => '-',
        };
        parts.push(format!("{sign}{}", change.path));
    }
    for folder in &diff.working_tree.nested {
        parts.push(format!("nested:{folder}"));
    }
    for file in &diff.working_tree.left_out {
        parts.push(format!("left-out:{file}"));
    }
    parts.join(" ")
}

#[test]
fn files_are_seen_in_a_folder_that_is_new_moved_in_renamed_or_was_empty() {
    let watched = WatchedProject::new("mkdir -p empty/deeper ~/outside/deep; : > ~/outside/deep/m");

    watched.shell("mkdir -p new/a/b; : > new/a/b/n");
    assert_eq!(watched.changes(), "+new/a/b/n");
    watched.shell("mv ~/outside in; : > empty/deeper/e");
    assert_eq!(watched.sync(), "+empty/deeper/e +in/deep/m +new/a/b/n");

    watched.shell("mv in renamed; echo later >> renamed/deep/m");
    assert_eq!(watched.sync(), "-in/deep/m +renamed/deep/m");

    watched.shell("echo again >> renamed/deep/m; mv new ~/gone; echo again >> ~/gone/a/b/n");
    assert_eq!(watched.sync(), "-new/a/b/n ~renamed/deep/m");

    watched.shell("mv renamed x; mv empty renamed; mv x empty");
    watched.sync();
    watched.shell("echo swapped | tee -a empty/deep/m renamed/deeper/e");
    assert_eq!(watched.changes(), "~empty/deep/m ~renamed/deeper/e");
}

#[test]
fn a_save_by_rename_and_an_edit_that_keeps_size_and_time_are_seen() {
    let watched = WatchedProject::new("");

    watched.shell("echo gamma > a.txt.new; mv a.txt.new a.txt");
    assert_eq!(watched.sync(), "~a.txt");

    watched.shell("cp -p a.txt ~/before; echo delta > a.txt; touch -r ~/before a.txt");
    assert_eq!(watched.changes(), "~a.txt");
}

#[test]
fn names_that_are_not_text_or_look_like_patterns_are_seen() {
    let watched = WatchedProject::new("");
    let latin_1_name = crate::checkout::names::to_text(b"caf\xe9");

    watched.shell(
        r#"for name in '*' ':!x' '-n' "$(printf 'caf\351')"; do
               mkdir "./$name"; : > "./$name/$name"
           done"#,
    );
    let added = format!("+*/* +-n/-n +:!x/:!x +{latin_1_name}/{latin_1_name}");
    assert_eq!(watched.sync(), added);

    watched.shell(r#"for file in ./*/*; do echo more >> "$file"; done"#);
    assert_eq!(watched.changes(), added.replace('+', "~"));
}

/// Creates the repository `~/library`, which has the file `l`.
const CREATE_LIBRARY: &str =
    "(git init -q ~/library; cd ~/library; : > l; git add l; git commit -qm l)";

#[test]
fn edits_in_a_submodule_are_seen() {
    let watched = WatchedProject::new(&format!(
        "{CREATE_LIBRARY}; git submodule -q add ~/library sub"
    ));

    watched.shell("echo edited >> sub/l; mkdir sub/d; : > sub/d/new");
    assert_eq!(watched.changes(), "+sub/d/new ~sub/l");
    watched.shell("echo new >> .git/modules/sub/info/exclude");
    assert_eq!(watched.changes(), "~sub/l");

    watched.shell("git submodule -q add ~/library later");
    watched.sync();
    watched.shell("echo edited >> later/l");
    assert_eq!(watched.changes(), "~later/l");
}

#[test]
fn a_nested_clone_that_loses_its_head_becomes_a_plain_folder() {
    let watched = WatchedProject::new(CREATE_LIBRARY);

    watched.shell("git clone -q ~/library clone; echo edited >> clone/l");
    assert_eq!(watched.sync(), "nested:clone");

    // No watched folder has an event for this.
    watched.shell("rm clone/.git/HEAD");
    assert_eq!(watched.sync(), "+clone/l");
    watched.shell("echo plain >> clone/l");
    assert_eq!(watched.changes(), "~clone/l");
}

#[test]
fn a_project_below_the_top_level_gets_only_its_own_changes() {
    let watched = WatchedProject::in_folder("r/api", "mkdir api; : > api/marker");

    watched.shell("echo edited | tee api/inside api-beside");
    assert_eq!(watched.sync(), "+inside");

    watched.shell("cp -R api new; echo replaced > new/inside; rm -r api; mv new api");
    assert_eq!(watched.changes(), "by a scan: ~inside");
}

#[test]
fn a_change_to_the_repositorys_ignore_rules_costs_at_most_one_scan() {
    let watched = WatchedProject::new("mkdir -p d/e; : > d/e/key");
    for (rule_file, first_changes, later_changes) in [
        (
            "d/.gitignore",
            "+d/.gitignore -d/e/key",
            "+d/.gitignore -d/e/key",
        ),
        (
            ".gitignore",
            "by a scan: +.gitignore -d/e/key",
            "+.gitignore -d/e/key",
        ),
        (".git/info/exclude", "by a scan: -d/e/key", "-d/e/key"),
    ] {
        watched.shell(&format!("echo e > {rule_file}"));
        assert_eq!(watched.changes(), first_changes);
        // The scan has been saved, although no job has run.
        assert_eq!(watched.sync(), later_changes);

        watched.shell(&format!("rm {rule_file}"));
        assert!(watched.sync().ends_with("+d/e/key"), "{rule_file}");
    }
}

#[test]
fn a_commit_or_a_setting_that_changes_no_rule_costs_no_scan() {
    let watched = WatchedProject::new("");
    watched.shell(": > b; git add b; git commit -qm b; git config branch.main.remote origin");
    assert_eq!(watched.sync(), "+b");
    assert_eq!(watched.changes(), "");
}

#[test]
fn a_scan_is_not_saved_if_git_wrote_its_index_meanwhile() {
    let watched = WatchedProject::new(": > hidden");
    watched.shell("echo hidden > .git/info/exclude");

    watched.during_next_scan.set(Some("git add -f hidden"));
    assert_eq!(watched.changes(), "by a scan: ");
    assert_eq!(watched.changes(), "by a scan: ");
    assert_eq!(watched.changes(), "");
}

#[test]
fn an_ignored_folder_takes_no_watches_until_a_file_in_it_is_added() {
    let install_in = |folder: &str| {
        format!(
            "for n in 1 2 3; do mkdir -p {folder}/modules/$n/lib; : > {folder}/modules/$n/lib/m; done"
        )
    };
    let watched = WatchedProject::new(&format!("echo modules > .gitignore; {}", install_in(".")));

    watched.shell(&install_in("web"));
    assert_eq!(watched.changes(), "");
    assert_eq!(watched.watched_folder_count(), 2);

    watched.shell("git add -f modules/2/lib/m");
    assert_eq!(watched.sync(), "+modules/2/lib/m");
    assert_eq!(watched.watched_folder_count(), 5);

    watched.shell("echo patched | tee -a modules/2/lib/m modules/2/lib/other");
    assert_eq!(watched.changes(), "~modules/2/lib/m");
    watched.shell("git rm -qf --cached modules/2/lib/m");
    assert_eq!(watched.changes(), "-modules/2/lib/m");
}

#[test]
fn a_change_to_what_the_provider_ignores_costs_a_scan() {
    let mut watched = WatchedProject::new("");
    watched.ignore = Ignore::new(&["*.txt".into()]).unwrap();
    assert_eq!(watched.sync(), "by a scan: -a.txt");
    watched.ignore = Ignore::default();
    assert_eq!(watched.sync(), "by a scan: +a.txt");
}

#[test]
fn an_edit_through_another_hard_link_is_seen_under_every_name() {
    let watched =
        WatchedProject::new("mkdir lib; : > b.txt; : > c.txt; ln a.txt lib; ln b.txt ~/outside");

    watched.shell("echo more >> lib/a.txt; echo more >> ~/outside");
    assert_eq!(watched.sync(), "~a.txt ~b.txt ~lib/a.txt");

    // The new name raises an event, and the old name raises none.
    for _ in 0..2 {
        watched.shell("ln c.txt lib; echo more >> lib/c.txt");
        assert_eq!(watched.changes(), "~c.txt +lib/c.txt");
        watched.shell("rm lib/c.txt");
        watched.sync();
    }
}

/// Opens a file without a name in `opened_in`, and then links the file as `path`.
fn open_unnamed_and_link(opened_in: &Utf8Path, path: &Utf8Path) -> File {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = rustix::fs::open(opened_in.as_std_path(), flags, Mode::RUSR).unwrap();
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    rustix::fs::linkat(CWD, source, CWD, path.as_str(), AtFlags::SYMLINK_FOLLOW).unwrap();
    file.into()
}

#[test]
fn writes_to_a_file_that_was_opened_without_a_name_are_seen() {
    let watched = WatchedProject::new("");
    let top = &watched.repository.top;

    let early = open_unnamed_and_link(top, &top.join("early"));
    // A new recorder has seen no event for `early`.
    let new_recorder =
        ChangeRecorder::new(top, Vec::new(), &RipgrepRules, &Inotify::new().unwrap()).unwrap();
    watched.recorder.replace(new_recorder);
    watched.sync();
    let late = open_unnamed_and_link(top, &top.join("late"));
    let far = open_unnamed_and_link(&watched.scratch.dir, &top.join("far"));
    watched.sync();

    for (name, mut file) in [("early", early), ("late", late), ("far", far)] {
        for _ in 0..2 {
            writeln!(file, "more").unwrap();
            assert_eq!(watched.sync(), format!("~{name}"));
        }
    }
}

/// `SOAK=100 cargo test --lib after_any_history` runs 20,000 steps.
#[test]
fn after_any_history_the_watcher_gives_the_changes_of_a_scan() {
    const STEPS: usize = 100;
    for seed in seeds(2) {
        let mut random = Rng::with_seed(seed);
        let watched = WatchedProject::new("");
        let mut scan_count = 0;
        for step in 0..STEPS {
            for _ in 0..random.usize(1..3) {
                let script = random_script(&mut random, step);
                println!("seed {seed}, step {step}: {script}");
                watched.scratch.try_shell("r", &script);
            }
            if random.u8(..4) == 0 {
                watched.sync();
            } else {
                watched.changes();
            }
            scan_count += usize::from(watched.has_scanned.get());
        }
        assert!(scan_count < STEPS / 2, "seed {seed}: {scan_count} scans");
    }
}
