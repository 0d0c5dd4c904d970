//! Finds the project's file for a *place*: a path as a stack trace, a compiler or another machine prints
//! it, perhaps with a line and a column.

use anyhow::Result;
use camino::Utf8Path;

use super::{Area, Folder, find};
use crate::app::App;
use crate::error::problem;
use crate::{formatting, paths};

/// The folders that hold installed libraries.
const LIBRARY_FOLDERS: [&str; 7] = [
    "dist-packages",
    "gems",
    "include",
    "lib",
    "node_modules",
    "site-packages",
    "vendor",
];

/// How much of its end a file's path has in common with a place's. More sorts later.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Overlap {
    /// The number of names in common, the file's own included.
    shared_parts: usize,
    /// Whether those are all of the file's path.
    covers_file_path: bool,
}

impl Overlap {
    /// `wanted_parts` has the names in the place's path, the last first.
    fn between(file: &str, wanted_parts: &[&str]) -> Self {
        let pairs = file.rsplit('/').zip(wanted_parts);
        let shared_parts = pairs.take_while(|(part, wanted)| part == *wanted).count();
        Self {
            shared_parts,
            covers_file_path: shared_parts == file.split('/').count(),
        }
    }
}

pub struct Place {
    pub path: String,
    /// `:LINE`, `:LINE:COLUMN` or nothing.
    pub line_and_column: String,
}

impl Place {
    /// Reads `a.c`, `a.c:12`, `a.c:12:5` and Python's `File "a.py", line 12, in f`.
    pub fn parse(text: &str) -> Self {
        if let Some(rest) = text.trim().strip_prefix("File \"")
            && let Some((path, rest)) = rest.split_once("\", line ")
            && let Some(Ok(line)) = rest.split(',').next().map(str::parse::<u32>)
        {
            return Self {
                path: path.into(),
                line_and_column: format!(":{line}"),
            };
        }
        let (path, line_and_column) = split_position(text).unwrap_or((text, ""));
        Self {
            path: path.into(),
            line_and_column: line_and_column.into(),
        }
    }

    pub fn line(&self) -> Option<u32> {
        let digits = self.line_and_column.split(':').nth(1)?;
        Some(digits.parse().unwrap_or(u32::MAX))
    }

    /// Returns whether the path starts at the root of some machine, or at a Windows drive.
    pub fn is_absolute(&self) -> bool {
        self.path.starts_with(['/', '\\']) || self.path.contains(":\\") || self.path.contains(":/")
    }

    /// Returns the `files` whose paths end most like this place's. `repository_folders` are the folders of
    /// several repositories among the `files`, which may have any name on another machine.
    pub fn best_matches(&self, files: &[String], repository_folders: &[String]) -> Vec<String> {
        let mut wanted_parts: Vec<&str> = self.path.rsplit(['/', '\\']).collect();
        wanted_parts.retain(|part| !matches!(*part, "" | "." | ".."));

        let mut best_files = Vec::new();
        let mut best_overlap = None;
        for file in files {
            let mut overlap = Overlap::between(file, &wanted_parts);
            if overlap.shared_parts > 0 && !overlap.covers_file_path {
                let file_parts: Vec<&str> = file.split('/').collect();
                let unshared = file_parts[..file_parts.len() - overlap.shared_parts].join("/");
                let mut folders = repository_folders.iter();
                overlap.covers_file_path =
                    folders.any(|folder| paths::is_within(folder, &unshared));
            }
            if !self.may_mean(overlap, &wanted_parts) || Some(overlap) < best_overlap {
                continue;
            }
            if Some(overlap) > best_overlap {
                best_overlap = Some(overlap);
                best_files.clear();
            }
            best_files.push(file.clone());
        }
        best_files
    }

    /// Returns whether a file has enough in common with this place to be the one that is meant.
    fn may_mean(&self, overlap: Overlap, wanted_parts: &[&str]) -> bool {
        if overlap.shared_parts == 0 {
            return false;
        }
        if overlap.shared_parts == wanted_parts.len() {
            return true;
        }
        let shares_folder = overlap.shared_parts > 1;
        if !self.is_absolute() {
            return shares_folder && overlap.covers_file_path;
        }
        // `/app/main.py` may be the project's `main.py`, but a library's file of that name is not.
        let is_in_library = wanted_parts
            .iter()
            .any(|part| LIBRARY_FOLDERS.contains(part));
        shares_folder || (overlap.covers_file_path && !is_in_library)
    }

    /// Replaces the path with that of the file in `area` which it stands for, if there is one. Fails if
    /// several fit equally.
    pub fn locate_in(&mut self, app: &App, area: &Area, revision: Option<&str>) -> Result<()> {
        let files = find::list_files(app, area, revision)?;
        match &self.best_matches(&files.paths, &files.repository_folders)[..] {
            [] => Ok(()),
            [file] => {
                self.path = files.root.join(file).into_string();
                Ok(())
            }
            several => Err(problem(
                format!(
                    "{} fits several files: {}",
                    self.path,
                    formatting::abbreviate_list(several)
                ),
                "give more of its path",
            )),
        }
    }
}

/// Parses a place that was typed in a shell. A path that does not exist from the current folder is looked
/// for in the whole checkout or workspace.
pub fn locate(app: &App, text: &str, revision: Option<&str>) -> Result<Place> {
    if Utf8Path::new(text).exists() {
        return Ok(Place {
            path: text.into(),
            line_and_column: String::new(),
        });
    }
    let mut place = Place::parse(text);
    // A relative path may be one that only the `revision` has.
    let may_be_at_revision = revision.is_some() && place.line().is_none() && !place.is_absolute();
    if !Utf8Path::new(&place.path).exists()
        && !may_be_at_revision
        && let Ok(mut area) = Area::at(".".as_ref())
    {
        if let Area::Project(folder) = &mut area {
            *folder = Folder::at_top(folder.checkout.clone());
        }
        place.locate_in(app, &area, revision)?;
    }
    Ok(place)
}

/// Like `locate`, for an argument that is either a name or a position.
pub fn locate_if_position(app: &App, name: &str, revision: Option<&str>) -> Result<String> {
    if Place::parse(name).line().is_none() {
        return Ok(name.into());
    }
    let place = locate(app, name, revision)?;
    Ok(place.path + &place.line_and_column)
}

/// Returns the path of a `name` that is a position, and the `:LINE` or `:LINE:COLUMN` after it.
pub fn split_position(name: &str) -> Option<(&str, &str)> {
    // A compiler prints a colon after the position.
    let path = strip_number(name.strip_suffix(':').unwrap_or(name))?;
    let path = strip_number(path).unwrap_or(path);
    Some(name.split_at(path.len()))
}

/// Returns `a` for `a:1`.
fn strip_number(text: &str) -> Option<&str> {
    let (before, digits) = text.rsplit_once(':')?;
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if before.is_empty() || !is_number {
        return None;
    }
    Some(before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_fits_the_files_whose_paths_end_most_like_it() {
        let files = [
            "db.h",
            "src/db.c",
            "src/util.c",
            "deps/lua/util.c",
            "setup.py",
            "lib/setup.py",
        ]
        .map(String::from);
        for (text, expected) in [
            ("db.c:1101", "src/db.c"),
            ("/home/runner/work/redis/src/db.c:1101:7", "src/db.c"),
            (r"C:\build\src\db.c:3", "src/db.c"),
            ("../src/db.c", "src/db.c"),
            ("util.c", "src/util.c deps/lua/util.c"),
            ("/ci/lua/util.c", "deps/lua/util.c"),
            (r#"  File "/ci/setup.py", line 3, in f"#, "setup.py"),
            ("/usr/include/db.c", ""),
            ("/usr/include/db.h", ""),
            ("/venv/site-packages/six/setup.py", ""),
            ("tests/db.h", ""),
        ] {
            assert_eq!(
                Place::parse(text).best_matches(&files, &[]).join(" "),
                expected,
                "{text}"
            );
        }
    }
}
