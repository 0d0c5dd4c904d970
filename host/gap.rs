//! Gaps: the parts of a project that an answer does not cover.
//!
//! A `Gap` is plain data. Only `Gap::describe` turns it into text, so that stderr, `--json` and the
//! reply to an agent all have the same message.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::json;

use crate::checkout::names;
use crate::error::{self, shell_quote};
use crate::{formatting, log, paths};

/// A message lists at most this many files. `--json` has all of them.
const MAX_FILES_IN_MESSAGE: usize = 10;
/// A message lists no further file after the paths in it have exceeded this length in total.
const MAX_PATH_BYTES_IN_MESSAGE: usize = 250;
/// A search command in a remedy lists at most this many files. For more files, the command names
/// their common folder and a glob of their extensions.
const MAX_FILES_IN_REMEDY: usize = 3;
/// With more extensions than this, the search in a remedy has no glob.
const MAX_EXTENSIONS_IN_REMEDY: usize = 5;

/// Something that an answer does not cover, and the cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub project: Utf8PathBuf,
    /// The affected paths, sorted and relative to the project. The list is empty if the gap is not
    /// about particular files.
    pub paths: Vec<String>,
    pub cause: GapCause,
    /// The revision that the answer is about, which a search in the remedy must name too.
    pub revision: Option<String>,
}

/// Why an answer has a gap.
#[derive(Clone, Debug, PartialEq)]
pub enum GapCause {
    /// The index as a whole is out of date. `FileGap::Behind` is about particular files.
    Behind { provider: String, reason: String },
    /// The index lacks something that no sync can add, such as files that the provider skips.
    LeftOut { provider: String, reason: String },
    /// The query was made in a linked worktree, but the answer is about the main checkout.
    MainCheckout { provider: String },
    /// The gap's paths are repositories inside the checkout, which have their own indexes.
    NestedRepositories,
    /// The gap's paths are files and folders of a workspace that are in no repository.
    OutsideRepositories,
    /// The gap's paths are further worktrees of repositories that the answer covers.
    OtherWorktrees,
    /// The gap's paths are folders that are, or may hold, repositories which were not asked.
    Repositories { reason: String },
    /// The gap's paths are submodules that have not been checked out.
    AbsentSubmodules,
    /// The gap's paths are submodules whose files are unknown at the commit that was asked about.
    SubmodulesWithoutCommit,
    /// The gap's paths are symlinks that were folders at the commit that was asked about.
    SymlinksToday,
    /// The gap's paths are the files and folders that a sparse checkout leaves out.
    OutsideSparseCheckout,
    /// A shallow or a partial clone lacks what came before `commit`.
    HistoryEnds { commit: String, is_shallow: bool },
    /// Before `commit`, a definition was in a file that must not be shown.
    HistoryInIgnoredFile { commit: String },
    /// The checkout is the home folder, so most untracked files were not read.
    UntrackedInHome {
        /// The only paths in which untracked files were read, relative to the project.
        read_in: Vec<String>,
    },
    /// The gap's paths are files that were not examined, or only partly.
    Files {
        kind: FileGap,
        reason: String,
        /// The word that the query asked for, if each of the files contains it.
        word: Option<String>,
    },
}

impl GapCause {
    /// Returns the cause for folders of a workspace that cannot be listed, and so may hold repositories.
    pub fn unreadable_folders() -> Self {
        Self::repositories("unreadable")
    }

    pub fn repositories(reason: &str) -> Self {
        Self::Repositories {
            reason: reason.into(),
        }
    }
}

/// The kinds of gap that a plugin can report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileGap {
    /// The index does not hold the files, and there were too many to read during the call.
    Behind,
    /// The files changed while they were being read.
    Changed,
    /// The files were not read.
    NotRead,
    /// Only parts of the files could be parsed.
    PartlyParsed,
    /// The files are in a language that the plugin does not parse.
    OtherLanguage,
    /// The files hold prose or data, and not code.
    Prose,
    /// The word occurs in a string literal.
    String,
    /// The word occurs in a comment.
    Comment,
    /// The files may refer to the name by another spelling, such as `<my-button>` for `MyButton`.
    OtherSpelling,
}

impl FileGap {
    const ALL: [Self; 9] = [
        Self::Behind,
        Self::Changed,
        Self::NotRead,
        Self::PartlyParsed,
        Self::OtherLanguage,
        Self::Prose,
        Self::String,
        Self::Comment,
        Self::OtherSpelling,
    ];

    /// Returns the name that plugins and `--json` use for this kind.
    fn name(self) -> &'static str {
        match self {
            Self::Behind => "behind",
            Self::Changed => "changed",
            Self::NotRead => "not-read",
            Self::PartlyParsed => "partly-parsed",
            Self::OtherLanguage => "other-language",
            Self::Prose => "prose",
            Self::String => "string",
            Self::Comment => "comment",
            Self::OtherSpelling => "other-spelling",
        }
    }

    /// Parses a kind's name. An unknown name becomes `NotRead`, because a plugin that was built for
    /// a later WIT version may report new kinds.
    pub fn from_name(name: &str) -> Self {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or(Self::NotRead)
    }
}

/// Who a gap is described for. This decides the form of the remedy, and the folder that paths are
/// relative to.
#[derive(Clone, Copy)]
pub enum GapAudience<'a> {
    /// A user whose shell is in the given folder. Remedies are shell commands.
    Shell(&'a Utf8Path),
    /// A client of `serve`. Remedies are tool calls, where a suitable tool exists.
    Agent {
        root: &'a Utf8Path,
        /// Whether the call had a `project` argument, which the call in a remedy must repeat.
        has_project_argument: bool,
    },
}

impl GapAudience<'_> {
    /// Returns the folder that paths are shown relative to.
    fn base_folder(&self) -> &Utf8Path {
        match self {
            GapAudience::Shell(current_dir) => current_dir,
            GapAudience::Agent { root, .. } => root,
        }
    }
}

/// A gap as text. In JSON output, this is the `data` of a `{"type": "gap"}` line.
#[derive(Serialize)]
pub struct GapDescription {
    pub kind: &'static str,
    pub message: String,
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl std::fmt::Display for GapDescription {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(f, "{}; {remedy}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl Gap {
    pub fn new(project: &Utf8Path, paths: Vec<String>, cause: GapCause) -> Self {
        Self {
            project: project.into(),
            paths,
            cause,
            revision: None,
        }
    }

    /// Creates a gap for files that were not fully examined.
    pub fn in_files(project: &Utf8Path, paths: Vec<String>, kind: FileGap, reason: &str) -> Self {
        let cause = GapCause::Files {
            kind,
            reason: reason.into(),
            word: None,
        };
        Self::new(project, paths, cause)
    }

    /// Creates the gap for one repository among several, whose folder is `top`.
    pub fn for_repository(top: &Utf8Path, reason: &str) -> Self {
        let path_from_root = top.as_str().trim_start_matches('/').to_owned();
        Self::new(
            "/".as_ref(),
            vec![path_from_root],
            GapCause::repositories(reason),
        )
    }

    pub fn for_failed_repository(top: &Utf8Path, failure: &anyhow::Error) -> Self {
        Self::for_repository(top, &error::format_with_remedy(failure))
    }

    /// Adds this gap to `gaps`. If one of those differs only in its paths, the two become one.
    pub fn merge_into(self, gaps: &mut Vec<Self>) {
        let similar = gaps
            .iter_mut()
            .find(|gap| gap.cause == self.cause && gap.project == self.project);
        let Some(similar) = similar else {
            gaps.push(self);
            return;
        };
        similar.paths.extend(self.paths);
        similar.paths.sort();
        similar.paths.dedup();
    }

    pub fn is_for_unusable_repository(&self) -> bool {
        matches!(self.cause, GapCause::Repositories { .. })
    }

    /// Returns whether files changed while they were read, so that a retry may give a complete
    /// answer.
    pub fn is_from_concurrent_change(&self) -> bool {
        self.file_gap() == Some(FileGap::Changed)
    }

    /// Returns whether a tool skipped files that the index lacks, because there were too many of
    /// them to read during the call.
    pub fn is_from_missing_index(&self) -> bool {
        self.file_gap() == Some(FileGap::Behind)
    }

    /// Formats the gap's message, paths and remedy for `audience`.
    pub fn describe(&self, audience: GapAudience) -> GapDescription {
        let display_paths: Vec<String> = self
            .paths
            .iter()
            .map(|path| self.display_path(audience, path))
            .collect();
        GapDescription {
            kind: self.kind_name(),
            message: log::clean(&self.message(&display_paths)),
            remedy: self.remedy(audience, &display_paths),
            paths: display_paths,
        }
    }

    /// Returns the kind of a `GapCause::Files` gap, or `None` for any other cause.
    pub fn file_gap(&self) -> Option<FileGap> {
        match &self.cause {
            GapCause::Files { kind, .. } => Some(*kind),
            _ => None,
        }
    }

    /// Returns the `kind` that the JSON output has for this gap.
    fn kind_name(&self) -> &'static str {
        match &self.cause {
            GapCause::Behind { .. } => FileGap::Behind.name(),
            GapCause::LeftOut { .. }
            | GapCause::UntrackedInHome { .. }
            | GapCause::HistoryInIgnoredFile { .. }
            | GapCause::OutsideRepositories
            | GapCause::AbsentSubmodules
            | GapCause::SubmodulesWithoutCommit
            | GapCause::SymlinksToday
            | GapCause::OutsideSparseCheckout => FileGap::NotRead.name(),
            GapCause::MainCheckout { .. }
            | GapCause::NestedRepositories
            | GapCause::OtherWorktrees
            | GapCause::Repositories { .. } => "other-checkout",
            GapCause::HistoryEnds { .. } => "history",
            GapCause::Files { kind, .. } => kind.name(),
        }
    }

    /// Converts a path that is relative to the project into a path that is relative to the
    /// audience's base folder. The result is empty for the base folder itself.
    fn display_path(&self, audience: GapAudience, path: &str) -> String {
        let absolute_path = paths::normalize(&self.project.join(path));
        paths::relative_to(&absolute_path, audience.base_folder()).into()
    }

    fn message(&self, display_paths: &[String]) -> String {
        let project = &self.project;
        let file_list = format_path_list(display_paths);
        match &self.cause {
            GapCause::Behind { provider, reason } => {
                format!("the index of {project} in {provider} is behind: {reason}")
            }
            GapCause::LeftOut { provider, reason } => format!("{provider} is incomplete: {reason}"),
            GapCause::MainCheckout { provider } => {
                format!(
                    "{provider} does not index linked worktrees, so this answer is about {project}"
                )
            }
            GapCause::HistoryEnds { commit, is_shallow } => {
                let clone = if *is_shallow { "shallow" } else { "partial" };
                format!(
                    "the history of this {clone} clone ends at {commit}, so that commit and older ones are not covered"
                )
            }
            GapCause::HistoryInIgnoredFile { commit } => {
                format!(
                    "commits before {commit} are not covered, since the definition was then in an ignored file"
                )
            }
            GapCause::UntrackedInHome { read_in } => untracked_in_home_message(project, read_in),
            GapCause::AbsentSubmodules => {
                format!("submodules that are not checked out are not covered: {file_list}")
            }
            GapCause::SubmodulesWithoutCommit => format!(
                "submodules that are not checked out, or that lack the commit needed, are not covered: {file_list}"
            ),
            GapCause::SymlinksToday => format!(
                "folders that are symlinks today are not covered, since git cannot tell which of their files it ignores: {file_list}"
            ),
            GapCause::OutsideSparseCheckout => {
                format!("what the sparse checkout leaves out is not covered: {file_list}")
            }
            GapCause::NestedRepositories => {
                format!("repositories inside this one are not covered: {file_list}")
            }
            GapCause::OutsideRepositories => {
                format!("files that are in no repository are not covered: {file_list}")
            }
            GapCause::OtherWorktrees => {
                format!(
                    "further worktrees are left out, so that nothing is reported twice: {file_list}"
                )
            }
            GapCause::Repositories { reason } if display_paths.is_empty() => reason.clone(),
            GapCause::Repositories { reason } => format!("not covered: {file_list} ({reason})"),
            GapCause::Files {
                kind: FileGap::Prose,
                word,
                ..
            } => {
                let file_count = formatting::pluralize(display_paths.len(), "prose or data file");
                match word {
                    Some(word) => format!("{word} also occurs in {file_count}"),
                    None => format!("not covered: {file_count}"),
                }
            }
            GapCause::Files { reason, word, .. } => match word {
                Some(word) => format!("{word} also occurs in {file_list} ({reason})"),
                None => format!("results may be missing from {file_list} ({reason})"),
            },
        }
    }

    /// Returns what the audience can do to get the missing results, or `None` if there is no
    /// advice.
    fn remedy(&self, audience: GapAudience, display_paths: &[String]) -> Option<String> {
        match &self.cause {
            GapCause::Behind { provider, .. } => Some(self.sync_remedy(audience, provider)),
            GapCause::AbsentSubmodules => {
                Some(self.git_remedy(audience, "submodule update --init --recursive"))
            }
            GapCause::OutsideSparseCheckout => {
                Some(self.git_remedy(audience, "sparse-checkout disable"))
            }
            GapCause::HistoryEnds {
                is_shallow: true, ..
            } => Some(self.git_remedy(audience, "fetch --unshallow")),
            GapCause::HistoryEnds { .. } => {
                Some(self.git_remedy(audience, "fetch --refetch --no-filter"))
            }
            GapCause::OutsideRepositories => Some("`search` reads them".into()),
            GapCause::NestedRepositories | GapCause::OtherWorktrees => match audience {
                GapAudience::Shell(_) => Some("ask in there".into()),
                GapAudience::Agent { .. } => Some("pass one as `project` to ask in there".into()),
            },
            GapCause::Files { kind, word, .. } => match kind {
                FileGap::Behind => Some("ask about a smaller folder".into()),
                FileGap::Changed => Some("ask again".into()),
                FileGap::Prose => None,
                FileGap::NotRead
                | FileGap::PartlyParsed
                | FileGap::OtherLanguage
                | FileGap::String
                | FileGap::Comment
                | FileGap::OtherSpelling => {
                    // Without a word, there is nothing to search for.
                    let word = word.as_deref()?;
                    Some(self.search_remedy(audience, word, display_paths))
                }
            },
            GapCause::LeftOut { .. }
            | GapCause::MainCheckout { .. }
            | GapCause::HistoryInIgnoredFile { .. }
            | GapCause::SubmodulesWithoutCommit
            | GapCause::SymlinksToday
            | GapCause::Repositories { .. }
            | GapCause::UntrackedInHome { .. } => None,
        }
    }

    /// Returns the remedy of syncing the provider's index of the project.
    fn sync_remedy(&self, audience: GapAudience, provider: &str) -> String {
        let mut command = format!("codeindex-sync sync --provider {}", shell_quote(provider));
        if audience.base_folder() != self.project {
            command += &format!(" {}", shell_quote(&self.project));
        }
        format!("run `{command}`")
    }

    /// Returns the remedy of running git in the project, with the given arguments.
    fn git_remedy(&self, audience: GapAudience, arguments: &str) -> String {
        if let GapAudience::Shell(current_dir) = audience
            && current_dir == self.project
        {
            return format!("to get them, run `git {arguments}`");
        }
        let project = shell_quote(&self.project);
        format!("to get them, run `git -C {project} {arguments}`")
    }

    /// Returns the remedy of searching the gap's files for `word`. The search may match other files
    /// too.
    fn search_remedy(&self, audience: GapAudience, word: &str, display_paths: &[String]) -> String {
        let search = self.suggest_search(audience, word, display_paths);
        match audience {
            GapAudience::Shell(_) => {
                format!("to see the lines, run `{}`", search.to_shell_command())
            }
            GapAudience::Agent {
                root,
                has_project_argument,
            } => {
                let project = if has_project_argument {
                    Some(root)
                } else {
                    None
                };
                let arguments = search.to_tool_arguments(project);
                format!("to see the lines, call search with {arguments}")
            }
        }
    }

    /// Chooses the options of a search for `word` that covers all of the gap's files.
    fn suggest_search<'a>(
        &'a self,
        audience: GapAudience,
        word: &'a str,
        display_paths: &[String],
    ) -> SuggestedSearch<'a> {
        let max_paths = match audience {
            GapAudience::Shell(_) => MAX_FILES_IN_REMEDY,
            // The `search` tool takes a single path.
            GapAudience::Agent { .. } => 1,
        };
        let needs_no_escapes = display_paths.iter().all(|path| names::is_plain(path));
        let can_list_files = display_paths.len() <= max_paths && needs_no_escapes;

        let mut search_paths = Vec::new();
        let mut glob = None;
        if can_list_files {
            search_paths.extend_from_slice(display_paths);
        } else {
            let folder = self.display_path(audience, common_folder(&self.paths));
            if !folder.is_empty() {
                search_paths.push(folder);
            }
            glob = extension_glob(display_paths);
        }

        // In a string literal, an escape such as `\n` may directly precede the word, and a
        // whole-word search would miss it. A notebook stores its code in JSON strings.
        let may_be_in_string = self.file_gap() == Some(FileGap::String)
            || display_paths.iter().any(|path| path.ends_with(".ipynb"));

        SuggestedSearch {
            word,
            is_whole_word: !may_be_in_string,
            paths: search_paths,
            glob,
            revision: self.revision.as_deref(),
        }
    }
}

/// A search that a remedy suggests.
struct SuggestedSearch<'a> {
    word: &'a str,
    is_whole_word: bool,
    /// The files or the folder to search. An empty list means the audience's base folder.
    paths: Vec<String>,
    glob: Option<String>,
    revision: Option<&'a str>,
}

impl SuggestedSearch<'_> {
    fn to_shell_command(&self) -> String {
        let flags = if self.is_whole_word { "-wF" } else { "-F" };
        let mut command = format!("codeindex-sync search {flags} {}", shell_quote(self.word));
        if let Some(revision) = self.revision {
            command += &format!(" --rev {}", shell_quote(revision));
        }
        if let Some(glob) = &self.glob {
            command += &format!(" -g {}", shell_quote(glob));
        }

        for path in &self.paths {
            // A path that starts with a dash would be parsed as a flag.
            let argument = if path.starts_with('-') {
                shell_quote(format!("./{path}"))
            } else {
                shell_quote(path)
            };
            command += &format!(" {argument}");
        }
        command
    }

    /// Returns the arguments for the `search` tool of `serve`.
    fn to_tool_arguments(&self, project: Option<&Utf8Path>) -> serde_json::Value {
        let mut arguments = json!({"pattern": self.word, "word": self.is_whole_word});
        if let Some(project) = project {
            arguments["project"] = json!(project);
        }
        if let Some(path) = self.paths.first() {
            arguments["path"] = json!(path);
        }
        if let Some(glob) = &self.glob {
            arguments["glob"] = json!(glob);
        }
        if let Some(revision) = self.revision {
            arguments["rev"] = json!(revision);
        }
        arguments
    }
}

/// Returns the message for `GapCause::UntrackedInHome`.
fn untracked_in_home_message(project: &Utf8Path, read_in: &[String]) -> String {
    if read_in.is_empty() {
        return "untracked files are not covered, since this checkout is the home folder".into();
    }

    let folders: Vec<String> = read_in
        .iter()
        .map(|path| project.join(path).into())
        .collect();
    let folder_list = format_path_list(&folders);
    format!(
        "untracked files outside {folder_list} are not covered, since this checkout is the home folder"
    )
}

/// Lists the first paths and counts the others, as in `a, b and 2 more`.
fn format_path_list(paths: &[String]) -> String {
    let mut shown_paths = Vec::new();
    let mut shown_bytes = 0;
    for path in paths.iter().take(MAX_FILES_IN_MESSAGE) {
        if shown_bytes > MAX_PATH_BYTES_IN_MESSAGE {
            break;
        }
        shown_bytes += path.len();
        shown_paths.push(names::quote(path));
    }

    let list = shown_paths.join(", ");
    let omitted_count = paths.len() - shown_paths.len();
    if omitted_count == 0 {
        list
    } else {
        format!("{list} and {omitted_count} more")
    }
}

/// Returns the innermost folder that contains all the `paths`, and whose path needs no escaping.
/// The empty string means the project's top folder.
fn common_folder(paths: &[String]) -> &str {
    let Some(first_path) = paths.first() else {
        return "";
    };
    for folder in paths::parent_folders(first_path).rev() {
        if names::is_plain(folder) && paths.iter().all(|path| paths::is_within(path, folder)) {
            return folder;
        }
    }
    ""
}

/// Returns a glob for the extensions of `paths`, such as `*.{kt,kts}`. Returns `None` if there are
/// too many extensions, or if a path has no alphanumeric extension.
fn extension_glob(paths: &[String]) -> Option<String> {
    let mut unique_extensions = BTreeSet::new();
    for path in paths {
        let extension = Utf8Path::new(path).extension()?;
        if extension.is_empty() || !extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        unique_extensions.insert(extension);
    }
    if unique_extensions.len() > MAX_EXTENSIONS_IN_REMEDY {
        return None;
    }

    let extensions: Vec<&str> = unique_extensions.into_iter().collect();
    if extensions.len() == 1 {
        Some(format!("*.{}", extensions[0]))
    } else {
        Some(format!("*.{{{}}}", extensions.join(",")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a gap in the project `/shop`, for files that contain the word `total`.
    fn gap_with_word(kind: FileGap, paths: &[&str]) -> Gap {
        let cause = GapCause::Files {
            kind,
            reason: "in another language".into(),
            word: Some("total".into()),
        };
        let paths = paths.iter().map(ToString::to_string).collect();
        Gap::new("/shop".into(), paths, cause)
    }

    #[track_caller]
    fn check_search_remedy(paths: &[&str], current_dir: &str, expected_arguments: &str) {
        let gap = gap_with_word(FileGap::OtherLanguage, paths);
        let description = gap.describe(GapAudience::Shell(current_dir.into()));
        assert_eq!(
            description.remedy.unwrap(),
            format!("to see the lines, run `codeindex-sync search -wF total{expected_arguments}`")
        );
    }

    #[test]
    fn search_remedy_covers_every_file_from_the_current_folder() {
        check_search_remedy(&["a.kt", "b c.kt"], "/shop", " a.kt 'b c.kt'");
        check_search_remedy(&["-x.kt", "web/a.vue"], "/shop", " ./-x.kt web/a.vue");
        check_search_remedy(&["a.kt"], "/shop/web", " ../a.kt");
        check_search_remedy(
            &["app/a.kt", "app/b.kt", "app/c.kts", "app/x/d.kt"],
            "/shop",
            " -g '*.{kt,kts}' app",
        );
        check_search_remedy(
            &["a.kt", "app/b.kt", "app2/c.kt", "d.kt"],
            "/shop/app",
            " -g '*.kt' ..",
        );
        check_search_remedy(&["a.kt", "b.kt", "bin/deploy", "d.kt"], "/shop", "");
        check_search_remedy(&["app/line\nbreak/a.kt"], "/shop", " -g '*.kt' app");
    }

    #[test]
    fn remedy_for_an_agent_is_a_tool_call() {
        let gap = gap_with_word(FileGap::OtherLanguage, &["app/a.kt", "app/b.kt"]);
        let audience = GapAudience::Agent {
            root: "/shop".into(),
            has_project_argument: false,
        };
        assert_eq!(
            gap.describe(audience).to_string(),
            "total also occurs in app/a.kt, app/b.kt (in another language); to see the lines, call search with \
             {\"pattern\":\"total\",\"word\":true,\"path\":\"app\",\"glob\":\"*.kt\"}"
        );
    }

    #[test]
    fn prose_files_are_counted_but_not_listed() {
        let gap = gap_with_word(FileGap::Prose, &["README.md", "a.json"]);
        let description = gap.describe(GapAudience::Shell("/shop".into()));
        assert_eq!(
            description.to_string(),
            "total also occurs in 2 prose or data files"
        );
        assert_eq!(description.paths, ["README.md", "a.json"]);
    }

    #[test]
    fn sync_remedy_names_the_project_only_from_another_folder() {
        let cause = GapCause::Behind {
            provider: "a b".into(),
            reason: "x".into(),
        };
        let gap = Gap::new("/shop".into(), Vec::new(), cause);

        let in_project = gap.describe(GapAudience::Shell("/shop".into()));
        assert_eq!(
            in_project.remedy.unwrap(),
            "run `codeindex-sync sync --provider 'a b'`"
        );

        let in_other_folder = gap.describe(GapAudience::Shell("/other".into()));
        assert_eq!(
            in_other_folder.remedy.unwrap(),
            "run `codeindex-sync sync --provider 'a b' /shop`"
        );
    }
}
