//! Finds the project's file for a *place*: a path as a stack trace, a compiler or another machine prints
//! it, perhaps with a line and a column.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Folder, find};
use crate::app::App;
use crate::error::problem;
use crate::formatting;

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

    /// Returns the `files` whose paths end most like this place's. Those that share only their name with
    /// it count if one of the two paths has no folder.
    pub fn best_matches(&self, files: &[String]) -> Vec<String> {
        let mut wanted: Vec<&str> = self.path.rsplit(['/', '\\']).collect();
        wanted.retain(|part| !matches!(*part, "" | "." | ".."));

        let mut best = Vec::new();
        let mut best_fit = (0, false);
        for file in files {
            let shared_parts = file
                .rsplit('/')
                .zip(&wanted)
                .take_while(|(a, b)| a == *b)
                .count();
            if shared_parts == 0 {
                continue;
            }
            let is_whole_file_path = shared_parts == file.split('/').count();
            let is_whole = is_whole_file_path || shared_parts == wanted.len();
            // A path that was typed for this checkout must fit in full.
            let fits = if self.is_absolute() {
                is_whole || shared_parts > 1
            } else {
                shared_parts == wanted.len() || (is_whole && shared_parts > 1)
            };
            let fit = (shared_parts, is_whole_file_path);
            if !fits || fit < best_fit {
                continue;
            }
            if fit > best_fit {
                best_fit = fit;
                best.clear();
            }
            best.push(file.clone());
        }
        best
    }

    /// Replaces the path with that of the file in `folder` which it stands for, if there is one. Fails if
    /// several fit equally.
    pub fn locate_in(&mut self, app: &App, folder: &Folder, revision: Option<&str>) -> Result<()> {
        let files = find::list_files(app, folder, revision)?.paths;
        match &self.best_matches(&files)[..] {
            [] => Ok(()),
            [file] => {
                self.path = folder.path.join(file).into_string();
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
/// for in the whole checkout.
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
        && let Some(current) = Folder::current()
    {
        let path: Utf8PathBuf = current.checkout.top.clone();
        let top = Folder { path, ..current };
        place.locate_in(app, &top, revision)?;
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
            ("tests/db.h", ""),
        ] {
            assert_eq!(
                Place::parse(text).best_matches(&files).join(" "),
                expected,
                "{text}"
            );
        }
    }
}
