//! What is found in each built-in language's awkward constructs.
//!
//! The sources are in `tests/samples`. In each, a mark of the form `<< kind Container.name` lists what
//! its line defines, and `>> container` marks a line that uses `needle`. The file must have exactly
//! those.

use crate::support::*;

fn check_folder(plugin: &str) {
    let mut sample_count = 0;
    for entry in source("tests/samples").join(plugin).read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        let marked = std::fs::read_to_string(entry.path()).unwrap();
        check(name.strip_suffix(".marked").unwrap(), &marked);
        sample_count += 1;
    }
    assert!(sample_count > 0);
}

/// The marks are taken out of the file, with what follows them on their line.
#[track_caller]
fn check(path: &str, marked: &str) {
    let (mut text, mut symbols, mut uses) = (String::new(), Vec::new(), Vec::new());
    for (line, number) in marked.lines().zip(1..) {
        let (line, user) = line
            .split_once("  >>")
            .map_or((line, None), |(line, user)| (line, Some(user.trim())));
        let (code, defined) = line.split_once("  << ").unwrap_or((line, ""));
        symbols.extend(
            defined
                .split(", ")
                .filter(|symbol| !symbol.is_empty())
                .map(|symbol| format!("{number} {}", symbol.trim())),
        );
        uses.extend(user.map(|user| format!("{number} {user}")));
        text += &format!("{}\n", code.trim_end());
    }
    let world = World::new();
    let repo = world.empty_repo("r");
    let utf16 = Vec::from_iter(
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let savings = [
        ("lf", text.clone().into()),
        (
            "crlf",
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        ),
        ("utf-16", utf16),
    ];
    savings
        .iter()
        .for_each(|(folder, bytes): &(_, Vec<u8>)| repo.write(format!("{folder}/{path}"), bytes));
    let text_of = |hit: &Value, field: &str| hit[field].as_str().unwrap_or_default().to_owned();
    let mut shown = Vec::new();
    for (folder, _) in savings {
        let outline = repo.run(&["outline", "--json", folder]).ok();
        let skipped_branch = text
            .contains("#if 0")
            .then(|| format!("partly-parsed: {folder}/{path}"));
        assert_eq!(
            outline.gaps(),
            Vec::from_iter(skipped_branch),
            "{folder}/{path}"
        );
        let outline = outline.hits();
        let describe = |hit: &Value| {
            let name = format!("{}.{}", text_of(hit, "container"), text_of(hit, "name"));
            let mark = if hit["declaration"] == true { "?" } else { "" };
            format!(
                "{} {}{mark} {}",
                hit["line"],
                text_of(hit, "kind"),
                name.trim_start_matches('.')
            )
        };
        assert_eq!(
            Vec::from_iter(outline.iter().map(describe)),
            symbols,
            "{folder}/{path}"
        );
        let found = repo.run(&["refs", "--json", "needle", folder]).ok().hits();
        let describe = |hit: &Value| format!("{} {}", hit["line"], text_of(hit, "container"));
        assert_eq!(
            Vec::from_iter(found.iter().map(describe)),
            uses,
            "{folder}/{path}"
        );
        shown.push(Vec::from_iter(
            outline
                .iter()
                .chain(&found)
                .map(|hit| json!([hit["text"], hit["column"], hit["endLine"]])),
        ));
    }
    assert_eq!([&shown[1], &shown[2]], [&shown[0]; 2]);
}

#[test]
fn c() {
    check_folder("c");
}

#[test]
fn c_sharp() {
    check_folder("c-sharp");
}

#[test]
fn dart() {
    check_folder("dart");
}

#[test]
fn go() {
    check_folder("go");
}

#[test]
fn java() {
    check_folder("java");
}

#[test]
fn javascript() {
    check_folder("javascript");
}

#[test]
fn kotlin() {
    check_folder("kotlin");
}

#[test]
fn lua() {
    check_folder("lua");
}

#[test]
fn php() {
    check_folder("php");
}

#[test]
fn python() {
    check_folder("python");
}

#[test]
fn ruby() {
    check_folder("ruby");
}

#[test]
fn rust() {
    check_folder("rust");
}

#[test]
fn scala() {
    check_folder("scala");
}

#[test]
fn shell() {
    check_folder("shell");
}

#[test]
fn swift() {
    check_folder("swift");
}
