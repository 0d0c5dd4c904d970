//! A listing that starts from a saved one must equal git's full listing.

use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::testing::{Scratch, random_script, seeds};
use crate::track::file_state::may_have_changed_since;

const NOTHING: [&str; 0] = [];

/// A project in the checkout `r`.
struct Project {
    scratch: Scratch,
    repository: Repository,
    root: Utf8PathBuf,
}

impl Project {
    /// Runs `setup_script` in a new checkout, and saves a listing of `root`.
    fn new(root: &str, setup_script: &str) -> Self {
        let scratch = Scratch::new();
        let repository = scratch.repository("r");
        scratch.shell("r", setup_script);
        let project = Self {
            root: scratch.dir.join(root),
            scratch,
            repository,
        };
        project.wait_until_stamps_can_be_trusted();
        project.list();
        project
    }

    fn wait_until_stamps_can_be_trusted(&self) {
        self.scratch.write("clock", "");
        let stat = rustix::fs::stat(self.scratch.dir.join("clock").as_str()).unwrap();
        while may_have_changed_since(&stat, SystemTime::now()) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Returns the folders that git had to list. Fails unless a full listing gives the same paths.
    #[track_caller]
    fn list(&self) -> Vec<String> {
        let listing = Listing {
            repository: self.repository.clone(),
            root: self.root.clone(),
            saved_file: None,
            started_at: SystemTime::now(),
        };
        let saved_file = self.scratch.dir.join("listing");
        let saved = SavedListing::load(&saved_file);
        let unknown_stamp = None;
        let (_, saved_untracked) = listing.refresh_tracked(saved, unknown_stamp).unwrap();
        let changed_folders = match saved_untracked {
            Some(saved) => saved.changed_folders(&mut Tree::new(&self.root).unwrap()),
            None => vec![ROOT.into()],
        };

        let listed = listing.run_with_saved_listing(&saved_file).unwrap();
        let mut expected = listing.run().unwrap();
        expected.nested.sort();
        assert_eq!(listed.files, expected.files);
        assert_eq!(listed.untracked, expected.untracked);
        assert_eq!(listed.nested, expected.nested);
        changed_folders
    }

    #[track_caller]
    fn list_after(&self, script: &str) -> Vec<String> {
        self.scratch.shell("r", script);
        self.wait_until_stamps_can_be_trusted();
        self.list()
    }
}

#[test]
fn git_lists_only_the_folders_whose_entries_have_changed() {
    let setup = "mkdir -p src/empty/too out/in é; echo out > .gitignore; : > src/a; git add -A";
    let project = Project::new("r", setup);

    assert_eq!(project.list_after("echo edit >> src/a"), NOTHING);
    assert_eq!(project.list_after("git commit -qam edit"), NOTHING);
    assert_eq!(project.list_after(": > out/in/ignored"), NOTHING);
    let script = ": > src/empty/too/new";
    assert_eq!(project.list_after(script), ["src/empty/too"]);
    assert_eq!(project.list_after("mv src/empty src/full"), ["src"]);
    assert_eq!(project.list_after(": > é/new"), [ROOT]);
    assert_eq!(project.list_after(":"), NOTHING);
}

#[test]
fn a_change_to_any_ignore_rule_is_seen() {
    let setup =
        "mkdir -p p/src/out; : > p/src/out/x; : > .gitignore; : > p/src/.gitignore; : > ~/own";
    let project = Project::new("r/p", setup);

    assert_eq!(project.list_after("echo x > p/src/.gitignore"), ["src"]);
    assert_eq!(project.list_after("echo '*' > p/src/.gitignore"), ["src"]);
    assert_eq!(project.list_after(": > p/src/.gitignore"), ["src"]);
    for script in [
        "echo out > .gitignore",
        ": > .gitignore",
        "echo x > .git/info/exclude",
        "rm .git/info/exclude",
        "git config core.excludesFile ~/own",
        "echo x > ~/own",
        "git add -f p/src/out/x",
        "git rm -q --cached p/src/out/x",
    ] {
        assert_eq!(project.list_after(script), [ROOT], "{script}");
    }
}

#[test]
fn a_folder_that_a_later_rule_lets_in_is_recorded() {
    let project = Project::new("r", "mkdir keep; printf 'k*\\n!keep' > .gitignore");
    assert_eq!(project.list_after(": > keep/new"), ["keep"]);
}

#[test]
fn a_folder_that_may_be_a_repository_is_always_listed() {
    let project = Project::new("r", "mkdir -p clone/.git/objects; : > clone/file");
    assert_eq!(project.list_after("git init -q clone"), ["clone"]);
    assert_eq!(project.list_after("rm clone/.git/HEAD"), ["clone"]);
}

#[test]
fn an_ignore_file_that_is_only_in_gits_index_is_always_read() {
    let setup = "mkdir src; : > src/x; echo x > src/.gitignore; git add -A
        git update-index --skip-worktree src/.gitignore; rm src/.gitignore";
    let project = Project::new("r", setup);
    let script = "blob=$(git hash-object -w --stdin < /dev/null)
        git update-index --cacheinfo 100644,$blob,src/.gitignore
        git update-index --skip-worktree src/.gitignore";
    assert_eq!(project.list_after(script), ["src"]);
}

#[test]
fn a_tracked_file_is_not_taken_for_untracked_after_its_folder_has_changed_case() {
    let setup =
        "git config core.ignoreCase true; mkdir -p src/sub; : > src/sub/a; git add -A; mv src Src";
    let project = Project::new("r", setup);
    assert_eq!(project.list_after(": > Src/sub/new"), ["Src/sub"]);
}

#[test]
fn a_folder_that_was_too_new_for_its_stamp_is_listed_again() {
    let project = Project::new("r", "mkdir src");
    let written_at = SystemTime::now();
    project.scratch.shell("r", ": > src/new");
    let listing = Listing {
        repository: project.repository.clone(),
        root: project.root.clone(),
        saved_file: None,
        started_at: written_at,
    };
    let saved_file = project.scratch.dir.join("listing");
    listing.run_with_saved_listing(&saved_file).unwrap();
    assert_eq!(project.list_after(":"), ["src"]);
}

#[test]
fn after_any_history_a_saved_listing_gives_the_paths_of_a_full_one() {
    const STEPS: usize = 60;
    for seed in seeds(2) {
        let mut random = Rng::with_seed(seed);
        let ignores_case = seed % 2 == 1;
        let project = Project::new("r", &format!("git config core.ignoreCase {ignores_case}"));
        let mut partial_count = 0;
        for step in 0..STEPS {
            let mut script = random_script(&mut random, step);
            if random.u8(..8) == 0 {
                script = format!("mv dir/deep dir/Deep || mv dir/Deep dir/deep; {script}");
            }
            println!("seed {seed}, step {step}: {script}");
            project.scratch.try_shell("r", &script);
            if random.u8(..4) > 0 {
                project.wait_until_stamps_can_be_trusted();
            }
            partial_count += usize::from(project.list() != [ROOT]);
        }
        assert!(partial_count > STEPS / 10, "seed {seed}: {partial_count}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_is_always_listed_if_its_file_system_may_not_keep_its_times() {
    let root = Utf8Path::new("/proc/self/fdinfo");
    let mut tree = Tree::new(root).unwrap();
    let much_later = SystemTime::now() + Duration::from_secs(3600);
    let no_tracked_paths = [];
    let walk = FolderWalk::new(root, tree.clone(), &no_tracked_paths, much_later);
    let folders = walk.run(vec![ROOT.into()]).unwrap();
    assert!(!folders[0].is_current(&mut tree));
}
