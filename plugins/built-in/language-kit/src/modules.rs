//! Helps a language to work with the project's paths, which have `/` between their parts.

/// Returns the folder that a path is in. The project's top is the empty path.
pub fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((folder, _name)) => folder,
        None => "",
    }
}

/// Appends `relative` to `folder`, and resolves each `.` and `..`. Returns `None` if the result lies
/// outside the project.
pub fn join_path(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
