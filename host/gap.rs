//! What an answer lacks. A gap is data until `Gap::describe` words it, so that stderr, `--json` and an
//! agent's reply all say the same.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::json;

use crate::checkout::names;
use crate::error::shell_word;
use crate::{log, paths, words};

/// A message names files until it has this many, or this many bytes of them. `--json` has them all.
const NAMED_FILES: usize = 10;
const NAMED_BYTES: usize = 250;
/// A remedy names up to this many files. For more, it names their folder and their extensions.
const FILES_IN_A_REMEDY: usize = 3;
const EXTENSIONS_IN_A_REMEDY: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub project: Utf8PathBuf,
    /// Relative to the project, and sorted. Empty if the gap does not lie in particular files.
    pub paths: Vec<String>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The index does not hold the project as it is now.
    Behind { provider: String, reason: String },
    /// The backend lacks something that no job will give it.
    LeftOut { provider: String, reason: String },
    /// The answer is about the main checkout, though it was asked in a linked worktree.
    MainCheckout { provider: String },
    /// The paths are repositories inside the checkout, which have indexes of their own.
    NestedRepositories,
    /// The paths are submodules that have not been checked out.
    AbsentSubmodules,
    /// The paths are the files and folders that a sparse checkout leaves out.
    OutsideSparseCheckout,
    /// The checkout is the home folder, and untracked files were read only in these paths of the project.
    UntrackedInHome { read_in: Vec<String> },
    /// The files were not examined, or not wholly. `word` is what was asked for, if each of them contains it.
    Files {
        kind: FileGap,
        reason: String,
        word: Option<String>,
    },
}

/// The kinds of gap that a plugin can report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileGap {
    Behind,
    Changed,
    NotRead,
    PartlyParsed,
    OtherLanguage,
    Prose,
    String,
    Comment,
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

    /// A plugin for a later WIT may know more kinds than we do.
    pub fn from_name(name: &str) -> Self {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or(Self::NotRead)
    }
}

/// Who reads a gap. Paths are worded relative to the folder.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// Remedies are commands.
    Shell(&'a Utf8Path),
    /// Remedies are calls of the tools of `serve`, where there is such a tool.
    /// `is_elsewhere` says that the call named a `project`, which a remedy must name too.
    Agent {
        root: &'a Utf8Path,
        is_elsewhere: bool,
    },
}

impl Reader<'_> {
    fn folder(&self) -> &Utf8Path {
        match self {
            Reader::Shell(folder) | Reader::Agent { root: folder, .. } => folder,
        }
    }
}

/// A gap in words. It is the `data` of a `{"type": "gap"}` line.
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
    pub fn new(project: &Utf8Path, paths: Vec<String>, cause: Cause) -> Self {
        Self {
            project: project.into(),
            paths,
            cause,
        }
    }

    pub fn in_files(project: &Utf8Path, paths: Vec<String>, kind: FileGap, reason: &str) -> Self {
        Self::new(
            project,
            paths,
            Cause::Files {
                kind,
                reason: reason.into(),
                word: None,
            },
        )
    }

    /// Whether files changed while they were read, so that asking again may give a whole answer.
    pub fn is_from_concurrent_change(&self) -> bool {
        matches!(
            self.cause,
            Cause::Files {
                kind: FileGap::Changed,
                ..
            }
        )
    }

    /// Whether a tool had to read more files than it could, since the index does not hold them.
    pub fn is_from_missing_index(&self) -> bool {
        matches!(
            self.cause,
            Cause::Files {
                kind: FileGap::Behind,
                ..
            }
        )
    }

    pub fn describe(&self, reader: Reader) -> GapDescription {
        let paths: Vec<String> = self
            .paths
            .iter()
            .map(|path| self.as_seen_by(reader, path))
            .collect();
        let message = log::clean(&self.message(&paths));
        GapDescription {
            kind: self.kind(),
            message,
            remedy: self.remedy(reader, &paths),
            paths,
        }
    }

    fn kind(&self) -> &'static str {
        match &self.cause {
            Cause::Behind { .. } => FileGap::Behind.name(),
            Cause::LeftOut { .. }
            | Cause::UntrackedInHome { .. }
            | Cause::AbsentSubmodules
            | Cause::OutsideSparseCheckout => FileGap::NotRead.name(),
            Cause::MainCheckout { .. } | Cause::NestedRepositories => "other-checkout",
            Cause::Files { kind, .. } => kind.name(),
        }
    }

    /// Empty for the reader's own folder.
    fn as_seen_by(&self, reader: Reader, path: &str) -> String {
        paths::relative(&paths::lexical(&self.project.join(path)), reader.folder()).into()
    }

    fn message(&self, paths: &[String]) -> String {
        let project = &self.project;
        let files = name_files(paths);
        match &self.cause {
            Cause::Behind { provider, reason } => {
                format!("the index of {project} in {provider} is behind: {reason}")
            }
            Cause::LeftOut { provider, reason } => format!("{provider} is incomplete: {reason}"),
            Cause::MainCheckout { provider } => {
                format!(
                    "{provider} does not index linked worktrees, so this answer is about {project}"
                )
            }
            Cause::UntrackedInHome { read_in } => {
                let folders: Vec<String> = read_in
                    .iter()
                    .map(|path| project.join(path).into())
                    .collect();
                let outside = if folders.is_empty() {
                    String::new()
                } else {
                    format!(" outside {}", name_files(&folders))
                };
                format!(
                    "untracked files{outside} are not covered, since this checkout is the home folder"
                )
            }
            Cause::AbsentSubmodules => {
                format!("submodules that are not checked out are not covered: {files}")
            }
            Cause::OutsideSparseCheckout => {
                format!("what the sparse checkout leaves out is not covered: {files}")
            }
            Cause::NestedRepositories => {
                format!("repositories inside this one are not covered: {files}")
            }
            Cause::Files {
                kind: FileGap::Prose,
                word,
                ..
            } => {
                let count = words::count(paths.len(), "prose or data file");
                match word {
                    Some(word) => format!("{word} also occurs in {count}"),
                    None => format!("not covered: {count}"),
                }
            }
            Cause::Files {
                reason,
                word: Some(word),
                ..
            } => format!("{word} also occurs in {files} ({reason})"),
            Cause::Files {
                reason, word: None, ..
            } => format!("results may be missing from {files} ({reason})"),
        }
    }

    fn remedy(&self, reader: Reader, paths: &[String]) -> Option<String> {
        match &self.cause {
            Cause::Behind { provider, .. } => {
                let mut command =
                    format!("codeindex-sync sync --provider {}", shell_word(provider));
                if reader.folder() != self.project {
                    command += &format!(" {}", shell_word(&self.project));
                }
                Some(format!("run `{command}`"))
            }
            Cause::AbsentSubmodules => {
                Some(self.git_remedy(reader, "submodule update --init --recursive"))
            }
            Cause::OutsideSparseCheckout => {
                Some(self.git_remedy(reader, "sparse-checkout disable"))
            }
            Cause::NestedRepositories => Some(match reader {
                Reader::Shell(_) => "ask in there".into(),
                Reader::Agent { .. } => "pass one as `project` to ask in there".into(),
            }),
            Cause::Files {
                kind: FileGap::Behind,
                ..
            } => Some("ask about a smaller folder".into()),
            Cause::Files {
                kind: FileGap::Changed,
                ..
            } => Some("ask again".into()),
            Cause::Files {
                kind: FileGap::Prose,
                ..
            } => None,
            Cause::Files {
                word: Some(word), ..
            } => Some(self.search_for(word, reader, paths)),
            Cause::Files { word: None, .. }
            | Cause::LeftOut { .. }
            | Cause::MainCheckout { .. }
            | Cause::UntrackedInHome { .. } => None,
        }
    }

    fn git_remedy(&self, reader: Reader, command: &str) -> String {
        match reader {
            Reader::Shell(folder) if folder == self.project => {
                format!("to get them, run `git {command}`")
            }
            _ => format!(
                "to get them, run `git -C {} {command}`",
                shell_word(&self.project)
            ),
        }
    }

    /// The search that shows the lines with the word. It may show lines of other files too.
    fn search_for(&self, word: &str, reader: Reader, paths: &[String]) -> String {
        let max_paths = match reader {
            Reader::Shell(_) => FILES_IN_A_REMEDY,
            Reader::Agent { .. } => 1,
        };
        let mut places = Vec::new();
        let mut glob = None;
        if paths.len() <= max_paths && paths.iter().all(|path| names::is_plain(path)) {
            places.extend_from_slice(paths);
        } else {
            let folder = self.as_seen_by(reader, common_folder(&self.paths));
            if !folder.is_empty() {
                places.push(folder);
            }
            glob = extension_glob(paths);
        }

        // In a string, an escape such as `\n` may run into the word. A notebook keeps its code in strings.
        let is_whole_word = self.kind() != FileGap::String.name()
            && !paths.iter().any(|path| path.ends_with(".ipynb"));
        if let Reader::Agent { root, is_elsewhere } = reader {
            let mut arguments = json!({"pattern": word, "word": is_whole_word});
            if is_elsewhere {
                arguments["project"] = json!(root);
            }
            if let Some(place) = places.first() {
                arguments["path"] = json!(place);
            }
            if let Some(glob) = glob {
                arguments["glob"] = json!(glob);
            }
            return format!("to see the lines, call search with {arguments}");
        }
        let flags = if is_whole_word { "-wF" } else { "-F" };
        let mut command = format!("codeindex-sync search {flags} {}", shell_word(word));
        if let Some(glob) = glob {
            command += &format!(" -g {}", shell_word(glob));
        }
        for place in places {
            let place = if place.starts_with('-') {
                format!("./{place}")
            } else {
                place
            };
            command += &format!(" {}", shell_word(place));
        }
        format!("to see the lines, run `{command}`")
    }
}

/// Such as `a, b and 2 more`.
fn name_files(paths: &[String]) -> String {
    let mut named = Vec::new();
    let mut bytes = 0;
    for path in paths.iter().take(NAMED_FILES) {
        if bytes > NAMED_BYTES {
            break;
        }
        bytes += path.len();
        named.push(names::quote(path));
    }
    match paths.len() - named.len() {
        0 => named.join(", "),
        others => format!("{} and {others} more", named.join(", ")),
    }
}

/// The innermost folder that holds all the `paths`, and whose name can be typed. Empty for the top.
fn common_folder(paths: &[String]) -> &str {
    let Some(first) = paths.first() else {
        return "";
    };
    for folder in paths::folders_above(first).rev() {
        if names::is_plain(folder) && paths.iter().all(|path| paths::is_within(path, folder)) {
            return folder;
        }
    }
    ""
}

/// Such as `*.{kt,kts}`. None if the paths have too many extensions, or one has none.
fn extension_glob(paths: &[String]) -> Option<String> {
    let mut extensions = BTreeSet::new();
    for path in paths {
        let extension = Utf8Path::new(path).extension()?;
        if extension.is_empty() || !extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        extensions.insert(extension);
    }
    match Vec::from_iter(extensions).as_slice() {
        [only] => Some(format!("*.{only}")),
        several if several.len() <= EXTENSIONS_IN_A_REMEDY => {
            Some(format!("*.{{{}}}", several.join(",")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_word(kind: FileGap, paths: &[&str]) -> Gap {
        let cause = Cause::Files {
            kind,
            reason: "in another language".into(),
            word: Some("total".into()),
        };
        Gap::new(
            "/shop".into(),
            paths.iter().map(ToString::to_string).collect(),
            cause,
        )
    }

    #[track_caller]
    fn check_search(paths: &[&str], here: &str, expected: &str) {
        let description =
            with_word(FileGap::OtherLanguage, paths).describe(Reader::Shell(here.into()));
        assert_eq!(
            description.remedy.unwrap(),
            format!("to see the lines, run `codeindex-sync search -wF total{expected}`")
        );
    }

    #[test]
    fn the_search_in_a_remedy_covers_every_file_from_the_readers_folder() {
        check_search(&["a.kt", "b c.kt"], "/shop", " a.kt 'b c.kt'");
        check_search(&["-x.kt", "web/a.vue"], "/shop", " ./-x.kt web/a.vue");
        check_search(&["a.kt"], "/shop/web", " ../a.kt");
        check_search(
            &["app/a.kt", "app/b.kt", "app/c.kts", "app/x/d.kt"],
            "/shop",
            " -g '*.{kt,kts}' app",
        );
        check_search(
            &["a.kt", "app/b.kt", "app2/c.kt", "d.kt"],
            "/shop/app",
            " -g '*.kt' ..",
        );
        check_search(&["a.kt", "b.kt", "bin/deploy", "d.kt"], "/shop", "");
        check_search(&["app/line\nbreak/a.kt"], "/shop", " -g '*.kt' app");
    }

    #[test]
    fn an_agent_is_given_a_call_of_its_own_tool() {
        let gap = with_word(FileGap::OtherLanguage, &["app/a.kt", "app/b.kt"]);
        assert_eq!(
            gap.describe(Reader::Agent {
                root: "/shop".into(),
                is_elsewhere: false
            })
            .to_string(),
            "total also occurs in app/a.kt, app/b.kt (in another language); to see the lines, call search with \
             {\"pattern\":\"total\",\"word\":true,\"path\":\"app\",\"glob\":\"*.kt\"}"
        );
    }

    #[test]
    fn prose_is_only_counted() {
        let description = with_word(FileGap::Prose, &["README.md", "a.json"])
            .describe(Reader::Shell("/shop".into()));
        assert_eq!(
            description.to_string(),
            "total also occurs in 2 prose or data files"
        );
        assert_eq!(description.paths, ["README.md", "a.json"]);
    }

    #[test]
    fn a_sync_names_the_provider_and_from_elsewhere_the_project() {
        let gap = Gap::new(
            "/shop".into(),
            Vec::new(),
            Cause::Behind {
                provider: "a b".into(),
                reason: "x".into(),
            },
        );
        let remedy = |here: &str| gap.describe(Reader::Shell(here.into())).remedy.unwrap();
        assert_eq!(
            remedy("/shop"),
            "run `codeindex-sync sync --provider 'a b'`"
        );
        assert_eq!(
            remedy("/other"),
            "run `codeindex-sync sync --provider 'a b' /shop`"
        );
    }
}
