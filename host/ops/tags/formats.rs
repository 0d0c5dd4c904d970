//! The formats of tags files that Vim and Emacs read.

use std::io::{self, BufWriter, Write};

use camino::{Utf8Path, Utf8PathBuf};

use crate::checkout::names;
use crate::ops::question::HitCollector;
use crate::sandbox::ToolHit;
use crate::{paths, program};

const VIM_HEADER: &str = "!_TAG_FILE_FORMAT\t2\t//\n!_TAG_FILE_SORTED\t1\t//\n";
/// Vim takes these for themselves if they stand in brackets. That does not hold for `*` and `?`.
const VIM_WILDCARDS: [char; 2] = ['[', '$'];
/// Emacs looks for a tag by the start of its line. This much of it is enough.
const MAX_EMACS_TEXT_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Vim,
    Emacs,
}

pub struct Tags {
    format: Format,
    /// The folder that paths are relative to.
    base: Utf8PathBuf,
    /// For Vim a line each, with whether it is a declaration. For Emacs a file's section each.
    entries: Vec<(Vec<u8>, bool)>,
    pub count: usize,
    /// The files that are left out, since the editor would misread their paths.
    pub unnameable: Vec<String>,
}

impl HitCollector for Tags {
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> anyhow::Result<()> {
        for of_file in hits.chunk_by(|a, b| a.path == b.path) {
            self.add_file(project, of_file);
        }
        Ok(())
    }

    fn clear(&mut self) {
        *self = Self::new(self.format, self.base.clone());
    }
}

impl Tags {
    pub fn new(format: Format, base: Utf8PathBuf) -> Self {
        Self {
            format,
            base,
            entries: Vec::new(),
            count: 0,
            unnameable: Vec::new(),
        }
    }

    /// `hits` are symbols of one file, and there is at least one.
    fn add_file(&mut self, project: &Utf8Path, hits: &[ToolHit]) {
        let path = paths::relative_to(&project.join(&hits[0].path), &self.base);
        let spelled = match self.format {
            Format::Vim => path_for_vim(&self.base, path.as_str()),
            Format::Emacs => path_for_emacs(path.as_str()),
        };
        let Some(spelled) = spelled else {
            return self.unnameable.push(names::quote(&hits[0].path).into());
        };
        let shown = names::to_bytes(&spelled);
        let file = project.as_std_path().join(names::to_path(&hits[0].path));
        // An `impl` block defines no name, and a name such as `!_TAG_FILE_ENCODING` would be a setting.
        let is_tag = |hit: &&ToolHit| {
            hit.text_field("kind") != "impl" && !hit.text_field("name").starts_with("!_TAG_")
        };
        let hits = Vec::from_iter(hits.iter().filter(is_tag));
        self.count += hits.len();
        match self.format {
            Format::Vim => self
                .entries
                .extend(hits.iter().map(|hit| vim_line(&shown, hit))),
            Format::Emacs => {
                let text = std::fs::read(file);
                self.entries.push((
                    emacs_section(&shown, &text.unwrap_or_default(), &hits),
                    false,
                ));
            }
        }
    }

    pub fn write(&mut self, output: &mut dyn Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        if self.format == Format::Vim {
            // Vim jumps to the first tag of a name, so a body comes before its declarations.
            let name_length = |line: &[u8]| memchr::memchr(b'\t', line).unwrap_or(0);
            self.entries.sort_by(|(a, a_declares), (b, b_declares)| {
                (&a[..name_length(a)], a_declares).cmp(&(&b[..name_length(b)], b_declares))
            });
            writeln!(
                output,
                "{VIM_HEADER}!_TAG_PROGRAM_NAME\t{}\t//",
                program::NAME
            )?;
        }
        self.entries
            .iter()
            .try_for_each(|(entry, _)| output.write_all(entry))?;
        output.flush()
    }
}

/// Vim expands wildcards and variables in a tag's file name, and gives one with a backtick, quote or brace
/// to the shell. None if there is no safe way to write the path.
fn path_for_vim(base: &Utf8Path, path: &str) -> Option<String> {
    let is_unsafe = |character: char| character.is_control() || "`'{\\*?".contains(character);
    if path.contains(is_unsafe) {
        return None;
    }
    if !path.contains(VIM_WILDCARDS) && !path.starts_with('~') {
        return Some(path.into());
    }
    // Vim expands from its current folder, and not from that of the tags file.
    let absolute = paths::normalize(&base.join(path));
    if absolute.as_str().contains(is_unsafe) {
        return None;
    }
    let mut escaped = String::new();
    for character in absolute.as_str().chars() {
        if VIM_WILDCARDS.contains(&character) {
            escaped.extend(['[', character, ']']);
        } else {
            escaped.push(character);
        }
    }
    Some(escaped)
}

fn path_for_emacs(path: &str) -> Option<String> {
    if path.contains(char::is_control) {
        return None;
    }
    Some(if path.starts_with('~') {
        format!("./{path}")
    } else {
        path.into()
    })
}

/// A name from the code, without what would end its field or its line.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn vim_line(path: &[u8], hit: &ToolHit) -> (Vec<u8>, bool) {
    let container = Some(plain(hit.text_field("container")).replace('\\', "\\\\"))
        .filter(|name| !name.is_empty());
    let container = container
        .map(|name| format!("\tcontainer:{name}"))
        .unwrap_or_default();
    let rest = format!(
        "\t{};\"\tkind:{}{container}\n",
        hit.line,
        hit.text_field("kind")
    );
    let is_declaration = hit
        .fields
        .get("declaration")
        .is_some_and(|flag| flag == true);
    (
        [
            plain(hit.text_field("name")).as_bytes(),
            b"\t",
            path,
            rest.as_bytes(),
        ]
        .concat(),
        is_declaration,
    )
}

fn emacs_section(path: &[u8], text: &[u8], hits: &[&ToolHit]) -> Vec<u8> {
    let starts = Vec::from_iter(
        [0].into_iter()
            .chain(memchr::memchr_iter(b'\n', text).map(|end| end + 1)),
    );
    let mut tags = Vec::new();
    for hit in hits {
        let start = starts
            .get(hit.line.saturating_sub(1) as usize)
            .copied()
            .unwrap_or(text.len());
        // Emacs compares this with the decoded file, so only ASCII is sure to be equal.
        let line = text[start..]
            .iter()
            .take(MAX_EMACS_TEXT_BYTES)
            .take_while(|byte| matches!(byte, b'\t' | b' '..=b'~'));
        tags.extend(line);
        tags.extend(
            format!(
                "\x7f{}\x01{},{start}\n",
                plain(hit.text_field("name")),
                hit.line
            )
            .bytes(),
        );
    }
    [
        b"\x0c\n",
        path,
        format!(",{}\n", tags.len()).as_bytes(),
        &tags,
    ]
    .concat()
}
