//! Finds the file that an `#include` names.

use language_kit::{ModuleFiles, ModuleQuery, folder_of, join_path, prefer_own_repository};

/// The compiler's search path is not known, so a header that is not beside the file that includes
/// it may be any file whose path ends with its name.
pub fn find_header(query: &ModuleQuery) -> ModuleFiles {
    let name = query.name();
    if let Some(path) = join_path(folder_of(&query.importer()), &name)
        && path != query.importer()
        && query.exists(&path)
    {
        return ModuleFiles::Files(vec![path]);
    }

    let mut paths = query.files_named(name.trim_start_matches("../").trim_start_matches("./"));
    prefer_own_repository(query, &mut paths);
    if paths.is_empty() {
        // The build may generate the header.
        return ModuleFiles::Unknown;
    }
    ModuleFiles::Files(paths)
}
