//! Finds the file that the URI in a directive means.

use std::cell::OnceCell;

use language_kit::{ModuleFiles, ModuleQuery, folder_of, join_path};

/// A folder with a `pubspec.yaml`.
struct Package {
    name: String,
    folder: String,
}

thread_local! {
    static PACKAGES: OnceCell<Vec<Package>> = const { OnceCell::new() };
}

pub fn find_module(query: &ModuleQuery) -> ModuleFiles {
    let uri = query.name();
    if uri.starts_with("dart:") {
        return ModuleFiles::External;
    }
    if let Some(package_path) = uri.strip_prefix("package:") {
        return PACKAGES.with(|cache| {
            let packages = cache.get_or_init(|| read_packages(query));
            find_in_packages(query, packages, package_path)
        });
    }
    file_in(query, folder_of(&query.importer()), &uri)
}

fn file_in(query: &ModuleQuery, folder: &str, relative_path: &str) -> ModuleFiles {
    match join_path(folder, relative_path) {
        Some(path) if query.exists(&path) => ModuleFiles::Files(vec![path]),
        _ => ModuleFiles::Unknown,
    }
}

/// `package_path` is the `shop/src/cart.dart` of `package:shop/src/cart.dart`.
fn find_in_packages(query: &ModuleQuery, packages: &[Package], package_path: &str) -> ModuleFiles {
    let Some((name, path)) = package_path.split_once('/') else {
        return ModuleFiles::Unknown;
    };
    let importer = query.importer();
    // Of several packages with one name, the nearest to the importer is meant.
    let nearest = packages
        .iter()
        .filter(|package| package.name == name)
        .max_by_key(|package| shared_folder_count(&package.folder, &importer));
    match nearest {
        Some(package) => file_in(query, &package.folder, &format!("lib/{path}")),
        None if packages.is_empty() => ModuleFiles::Unknown,
        None => ModuleFiles::External,
    }
}

fn shared_folder_count(first: &str, second: &str) -> usize {
    let pairs = first.split('/').zip(second.split('/'));
    pairs.take_while(|(left, right)| left == right).count()
}

fn read_packages(query: &ModuleQuery) -> Vec<Package> {
    let mut packages = Vec::new();
    for path in query.files_named("pubspec.yaml") {
        if let Some(bytes) = query.read(&path)
            && let Some(name) = package_name(&String::from_utf8_lossy(&bytes))
        {
            let folder = folder_of(&path).into();
            packages.push(Package { name, folder });
        }
    }
    packages
}

/// Returns the value of the top-level key `name` in a `pubspec.yaml`.
fn package_name(pubspec: &str) -> Option<String> {
    for line in pubspec.trim_start_matches('\u{feff}').lines() {
        if let Some((key, value)) = line.split_once(':')
            && key.trim_end().trim_matches(['\'', '"']) == "name"
        {
            let first_word = value.split_whitespace().next()?;
            return Some(first_word.trim_matches(['\'', '"']).into());
        }
    }
    None
}
