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

/// Returns whether `path` is `folder` or lies under it. The empty folder is the project's top.
pub fn is_within(path: &str, folder: &str) -> bool {
    match path.strip_prefix(folder) {
        Some(rest) => folder.is_empty() || rest.is_empty() || rest.starts_with('/'),
        None => false,
    }
}

/// If any of the `paths` is in the importer's own repository, removes those in other repositories.
pub fn prefer_own_repository(query: &crate::ModuleQuery, paths: &mut Vec<String>) {
    let own_folder = query.own_folder();
    if paths.iter().any(|path| is_within(path, &own_folder)) {
        paths.retain(|path| is_within(path, &own_folder));
    }
}
