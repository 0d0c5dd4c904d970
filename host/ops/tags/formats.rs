//! The formats of the tags files that Vim and Emacs read.
//!
//! A Vim file starts with *pseudo-tags*, which are settings and not symbols. Then it has a line for
//! each tag, sorted by name. The `container` field is optional.
//!
//! ```text
//! NAME \t PATH \t LINE;" \t kind:KIND \t container:CONTAINER \n
//! ```
//!
//! An Emacs file has a section for each source file: a header, and then a line for each tag. `SIZE`
//! is the number of bytes in the tag lines, and `OFFSET` is the byte offset of the source line.
//!
//! ```text
//! \x0c \n PATH,SIZE \n
//! START_OF_SOURCE_LINE \x7f NAME \x01 LINE,OFFSET \n
//! ```

use std::io::{self, BufWriter, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::checkout::names;
use crate::ops::question::HitCollector;
use crate::sandbox::ToolHit;
use crate::{paths, program};

/// How the name of a pseudo-tag starts.
pub const VIM_PSEUDO_TAG_PREFIX: &str = "!_TAG_";

/// Declares the extended format, which has fields such as `kind`, and that the tags are sorted.
const VIM_HEADER: &str = "!_TAG_FILE_FORMAT\t2\t//\n!_TAG_FILE_SORTED\t1\t//\n";

/// The characters that Vim expands in a path unless they are put in brackets, as in `[$]`. For
/// those that cannot be escaped, see `is_unsafe_for_vim`.
const VIM_ESCAPABLE_CHARACTERS: [char; 2] = ['[', '$'];

/// A form feed on a line of its own.
pub const EMACS_SECTION_START: &[u8] = b"\x0c\n";

/// Emacs finds a tag by searching for the start of its source line. This many bytes are enough.
const MAX_EMACS_SEARCH_TEXT_BYTES: usize = 200;

/// The editor that a tags file is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Vim,
    Emacs,
}

impl Format {
    pub(super) fn default_file_name(self) -> &'static str {
        match self {
            Self::Vim => "tags",
            Self::Emacs => "TAGS",
        }
    }
}

/// Turns hits, one for each symbol, into the entries of a tags file, and keeps them until `write`.
pub struct TagCollector {
    format: Format,
    /// The folder that the paths in the tags are relative to.
    base_dir: Utf8PathBuf,
    /// Empty unless the format is Vim's.
    vim_lines: Vec<VimLine>,
    /// Empty unless the format is Emacs's.
    emacs_sections: Vec<Vec<u8>>,
    pub tag_count: usize,
    /// The source files that are left out, since the editor would misread their paths.
    pub skipped_files: Vec<String>,
}

impl HitCollector for TagCollector {
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> anyhow::Result<()> {
        for file_hits in hits.chunk_by(|left, right| left.path == right.path) {
            self.add_file(project, &file_hits[0].path, file_hits);
        }
        Ok(())
    }

    fn clear(&mut self) {
        *self = Self::new(self.format, self.base_dir.clone());
    }
}

impl TagCollector {
    pub fn new(format: Format, base_dir: Utf8PathBuf) -> Self {
        Self {
            format,
            base_dir,
            vim_lines: Vec::new(),
            emacs_sections: Vec::new(),
            tag_count: 0,
            skipped_files: Vec::new(),
        }
    }

    /// Adds the tags for the symbols of one source file. If the editor would misread the file's
    /// path, adds the file to `skipped_files` instead.
    fn add_file(&mut self, project: &Utf8Path, path_in_project: &str, hits: &[ToolHit]) {
        let relative_path = paths::relative_to(&project.join(path_in_project), &self.base_dir);
        let escaped_path = match self.format {
            Format::Vim => escape_path_for_vim(&self.base_dir, relative_path.as_str()),
            Format::Emacs => escape_path_for_emacs(relative_path.as_str()),
        };
        let Some(escaped_path) = escaped_path else {
            let quoted_path = names::quote(path_in_project);
            self.skipped_files.push(quoted_path.into_owned());
            return;
        };
        let path_bytes = names::to_bytes(&escaped_path);

        let tag_hits: Vec<&ToolHit> = hits.iter().filter(|hit| is_tag(hit)).collect();
        self.tag_count += tag_hits.len();
        match self.format {
            Format::Vim => {
                for hit in tag_hits {
                    self.vim_lines.push(VimLine::new(&path_bytes, hit));
                }
            }
            Format::Emacs => {
                let source_file = project.as_std_path().join(names::to_path(path_in_project));
                // A file that cannot be read still gets its tags, with their names and line
                // numbers. They only lack the search text and the byte offset.
                let source = std::fs::read(source_file).unwrap_or_default();
                let section = format_emacs_section(&path_bytes, &source, &tag_hits);
                self.emacs_sections.push(section);
            }
        }
    }

    /// Writes the whole tags file.
    pub fn write(&mut self, output: &mut dyn Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        match self.format {
            Format::Vim => {
                self.vim_lines
                    .sort_by(|left, right| left.sort_key().cmp(&right.sort_key()));
                output.write_all(VIM_HEADER.as_bytes())?;
                writeln!(output, "!_TAG_PROGRAM_NAME\t{}\t//", program::NAME)?;
                for line in &self.vim_lines {
                    output.write_all(&line.bytes)?;
                }
            }
            Format::Emacs => {
                for section in &self.emacs_sections {
                    output.write_all(section)?;
                }
            }
        }
        output.flush()
    }
}

/// Returns whether the symbol gets a tag. An `impl` block or an extension defines no name, and Vim
/// would read a name such as `!_TAG_FILE_ENCODING` as a setting.
fn is_tag(hit: &ToolHit) -> bool {
    let defines_name = !matches!(hit.text_field("kind"), "impl" | "extension");
    let name = hit.text_field("name");
    defines_name && !name.is_empty() && !name.starts_with(VIM_PSEUDO_TAG_PREFIX)
}

/// Replaces control characters with spaces. In a symbol's name, they could end a field or a line.
fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// One tag in Vim's format.
struct VimLine {
    /// The whole line, with its newline.
    bytes: Vec<u8>,
    /// The symbol is only declared here, and has its body elsewhere.
    is_declaration: bool,
}

impl VimLine {
    fn new(path: &[u8], hit: &ToolHit) -> Self {
        let name = replace_control_characters(hit.text_field("name"));
        let kind = hit.text_field("kind");
        let container = replace_control_characters(hit.text_field("container"));
        let container_field = if container.is_empty() {
            String::new()
        } else {
            // In a field's value, a backslash starts an escape, so it is doubled.
            format!("\tcontainer:{}", container.replace('\\', "\\\\"))
        };
        let after_path = format!("\t{};\"\tkind:{kind}{container_field}\n", hit.line);

        let declaration_field = hit.fields.get("declaration").and_then(Value::as_bool);
        Self {
            bytes: [name.as_bytes(), b"\t", path, after_path.as_bytes()].concat(),
            is_declaration: declaration_field.unwrap_or(false),
        }
    }

    /// Returns a key that sorts by name, and puts a definition before its declarations. Vim jumps
    /// to the first tag of a name.
    fn sort_key(&self) -> (&[u8], bool) {
        let name_length = memchr::memchr(b'\t', &self.bytes).unwrap_or(0);
        (&self.bytes[..name_length], self.is_declaration)
    }
}

/// Returns the path in a form that Vim takes literally, or `None` if there is no such form. Vim
/// expands wildcards, variables and a leading `~` in a tag's path.
fn escape_path_for_vim(base_dir: &Utf8Path, path: &str) -> Option<String> {
    if path.contains(is_unsafe_for_vim) {
        return None;
    }
    if !path.contains(VIM_ESCAPABLE_CHARACTERS) && !path.starts_with('~') {
        return Some(path.into());
    }

    // Vim looks for a plain path next to the tags file. But it treats the brackets that are added
    // below as wildcards, and matches those from its own current folder. So the path is made
    // absolute, which also keeps a `~` from being its first character.
    let absolute_path = paths::normalize(&base_dir.join(path));
    // Check again, since `base_dir` may contain an unsafe character too.
    if absolute_path.as_str().contains(is_unsafe_for_vim) {
        return None;
    }
    let mut escaped = String::new();
    for character in absolute_path.as_str().chars() {
        if VIM_ESCAPABLE_CHARACTERS.contains(&character) {
            escaped.extend(['[', character, ']']);
        } else {
            escaped.push(character);
        }
    }
    Some(escaped)
}

/// Returns whether the character cannot be escaped in a path. Vim even passes a path with a
/// backtick, a quote or a brace to the shell.
fn is_unsafe_for_vim(character: char) -> bool {
    character.is_control() || matches!(character, '`' | '\'' | '{' | '\\' | '*' | '?')
}

/// Returns the path in a form that Emacs takes literally, or `None` if there is no such form.
fn escape_path_for_emacs(path: &str) -> Option<String> {
    if path.contains(char::is_control) {
        None
    } else if path.starts_with('~') {
        // Emacs would expand a leading `~` to a home folder.
        Some(format!("./{path}"))
    } else {
        Some(path.into())
    }
}

/// Returns the section for one file. `source` is the content of that file.
fn format_emacs_section(path: &[u8], source: &[u8], hits: &[&ToolHit]) -> Vec<u8> {
    let mut line_offsets = vec![0];
    for newline_offset in memchr::memchr_iter(b'\n', source) {
        line_offsets.push(newline_offset + 1);
    }

    let mut tag_lines: Vec<u8> = Vec::new();
    for hit in hits {
        let line_index = hit.line.saturating_sub(1) as usize;
        let offset = match line_offsets.get(line_index) {
            Some(offset) => *offset,
            // The file has become shorter since it was parsed, or could not be read.
            None => source.len(),
        };
        tag_lines.extend_from_slice(emacs_search_text(&source[offset..]));

        let name = replace_control_characters(hit.text_field("name"));
        let name_and_position = format!("\x7f{name}\x01{},{offset}\n", hit.line);
        tag_lines.extend_from_slice(name_and_position.as_bytes());
    }

    let size_field = format!(",{}\n", tag_lines.len());
    [EMACS_SECTION_START, path, size_field.as_bytes(), &tag_lines].concat()
}

/// Returns the leading printable ASCII of a source line. Emacs compares this text with the decoded
/// file, so other bytes might not match.
fn emacs_search_text(source_from_line_start: &[u8]) -> &[u8] {
    let length = source_from_line_start
        .iter()
        .take(MAX_EMACS_SEARCH_TEXT_BYTES)
        .take_while(|byte| matches!(byte, b'\t' | b' '..=b'~'))
        .count();
    &source_from_line_start[..length]
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    fn hit(path: &str, line: u32, fields: serde_json::Value) -> ToolHit {
        ToolHit {
            path: path.into(),
            line,
            end_line: line,
            text: String::new(),
            fields: fields.as_object().unwrap().clone(),
        }
    }

    /// Returns a tags file for some awkward symbols, with its control characters made visible.
    fn tags_file(format: Format) -> String {
        let scratch = Scratch::new();
        scratch.write("api.h", "int open(void);\n");
        scratch.write("door.c", "/* größe */ int shut;\r\nint open(void) {}");
        let hits = vec![
            hit(
                "api.h",
                1,
                json!({"name": "open", "kind": "function", "declaration": true}),
            ),
            hit(
                "door.c",
                1,
                json!({"name": "shut", "kind": "field", "container": "A\\B"}),
            ),
            hit("door.c", 2, json!({"name": "open", "kind": "function"})),
            hit("door.c", 2, json!({"name": "Door", "kind": "impl"})),
            hit(
                "door.c",
                2,
                json!({"name": "!_TAG_FILE_ENCODING", "kind": "method"}),
            ),
            hit("door.c", 9, json!({"name": "a\tb\nc", "kind": "method"})),
        ];

        let mut collector = TagCollector::new(format, scratch.dir.join(".git"));
        collector.add(&scratch.dir, hits).unwrap();
        let mut bytes = Vec::new();
        collector.write(&mut bytes).unwrap();
        bytes.escape_ascii().to_string().replace("\\n", "\n")
    }

    #[test]
    fn vims_tags_are_sorted_with_definitions_before_declarations() {
        assert_snapshot!(tags_file(Format::Vim), @r#"
        !_TAG_FILE_FORMAT\t2\t//
        !_TAG_FILE_SORTED\t1\t//
        !_TAG_PROGRAM_NAME\tcodeindex-sync\t//
        a b c\t../door.c\t9;\"\tkind:method
        open\t../door.c\t2;\"\tkind:function
        open\t../api.h\t1;\"\tkind:function
        shut\t../door.c\t1;\"\tkind:field\tcontainer:A\\\\B
        "#);
    }

    #[test]
    fn emacs_tags_have_the_offset_and_the_plain_start_of_their_line() {
        assert_snapshot!(tags_file(Format::Emacs), @r"
        \x0c
        ../api.h,25
        int open(void);\x7fopen\x011,0
        \x0c
        ../door.c,55
        /* gr\x7fshut\x011,0
        int open(void) {}\x7fopen\x012,25
        \x7fa b c\x019,42
        ");
    }

    #[test]
    fn a_path_is_written_so_that_the_editor_takes_it_literally_or_not_at_all() {
        let for_vim = |path| escape_path_for_vim(Utf8Path::new("/top"), path);
        assert_eq!(for_vim("a b/c~.py").unwrap(), "a b/c~.py");
        assert_eq!(for_vim("app/[id].py").unwrap(), "/top/app/[[]id].py");
        assert_eq!(for_vim("$HOME.py").unwrap(), "/top/[$]HOME.py");
        assert_eq!(for_vim("~/a.py").unwrap(), "/top/~/a.py");
        for path in ["`ls`", "a'b", "{a,b}", "a\\b", "a*", "a?", "a\tb"] {
            assert_eq!(for_vim(path), None, "{path}");
        }
        assert_eq!(escape_path_for_vim(Utf8Path::new("/`ls`"), "$a"), None);

        assert_eq!(escape_path_for_emacs("~/a.py").unwrap(), "./~/a.py");
        assert_eq!(escape_path_for_emacs("a\nb"), None);
    }
}
