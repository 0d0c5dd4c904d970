//! Limits an answer to some of the project's files.

use guest::paths;

pub struct FileFilter {
    /// Files and folders. An empty path is the whole project.
    pub paths: Vec<String>,
    /// As for ripgrep: the last glob that matches decides, and one with `!` before it excludes.
    pub globs: Vec<String>,
}

impl FileFilter {
    pub fn accepts(&self, path: &str) -> bool {
        if !paths::is_within_any(path, &self.paths) {
            return false;
        }
        for glob in self.globs.iter().rev() {
            match glob.strip_prefix('!') {
                Some(excluded) if matches_file_or_folder(excluded, path) => return false,
                None if matches(glob, path) => return true,
                _ => {}
            }
        }
        self.globs.iter().all(|glob| glob.starts_with('!'))
    }
}

/// A glob with a slash starts from the project's top, and any other matches a name in any folder.
fn matches(glob: &str, path: &str) -> bool {
    if glob.contains('/') {
        return fast_glob::glob_match(glob.trim_start_matches('/'), path);
    }
    let name = path.rsplit('/').next().unwrap_or(path);
    fast_glob::glob_match(glob, name)
}

fn matches_file_or_folder(glob: &str, path: &str) -> bool {
    let folder_glob = glob.trim_end_matches('/');
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    matches(glob, path) || folders.any(|folder| matches(folder_glob, folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(globs: &[&str]) -> Vec<&'static str> {
        let filter = FileFilter {
            paths: vec![String::new()],
            globs: globs.iter().map(|glob| glob.to_string()).collect(),
        };
        let mut paths = vec!["a.py", "src/b.py", "src/tests/c.py", "src/d.rs"];
        paths.retain(|path| filter.accepts(path));
        paths
    }

    #[test]
    fn the_last_glob_that_matches_decides() {
        assert_eq!(accepted(&["*.{rs,go}"]), ["src/d.rs"]);
        assert_eq!(accepted(&["src/*.py"]), ["src/b.py"]);
        assert_eq!(accepted(&["*.py", "!tests/"]), ["a.py", "src/b.py"]);
        assert_eq!(accepted(&["!src"]), ["a.py"]);
    }
}
