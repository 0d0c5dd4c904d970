//! Takes IPython's own syntax out of a cell, so that Python's grammar can parse the rest: magics
//! (`%time f()`, `%%bash`), shell commands (`!ls`) and requests for help (`len?`).

use std::ops::Range;

use language_kit::Facts;
use language_kit::text::{is_identifier_byte, leading_identifier};

use super::cell_text::CellText;

/// The magics that run the Python statement after their options.
const STATEMENT_MAGICS: [&str; 5] = ["debug", "memit", "prun", "time", "timeit"];
/// The letters of the options of `STATEMENT_MAGICS` that take a value, as in `-n 100`.
const OPTIONS_WITH_VALUE: &[u8] = b"DTbilnprsv";
/// The magics whose arguments are Python names.
const NAME_MAGICS: [&str; 11] = [
    "aimport", "lprun", "mprun", "pdef", "pdoc", "pfile", "pinfo", "pinfo2", "psource", "store",
    "xdel",
];
/// The cell magics, besides `STATEMENT_MAGICS`, whose cell is Python.
const PYTHON_CELL_MAGICS: [&str; 4] = ["capture", "pypy", "python", "python3"];
/// The magics that are often written without their `%`, which IPython allows.
const AUTOMAGICS: [&str; 10] = [
    "cat", "cd", "conda", "cp", "ls", "mkdir", "mv", "pip", "rm", "run",
];

/// Returns the cell's Python code. Adds the uses and regions of the other parts to `facts`, with
/// ranges in `cell`.
pub fn extract_python(cell: &CellText, facts: &mut Facts) -> CellText {
    let text = cell.bytes.as_slice();
    let mut python = CellText::default();
    if is_in_other_language(text) {
        facts.regions.embedded_code.push(0..text.len());
        return python;
    }

    let mut offset = 0;
    while offset < text.len() {
        let Some(start) = command_start(text, offset) else {
            let end = statement_end(text, offset);
            python.append_part(cell, offset..end);
            offset = end;
            continue;
        };
        python.append_part(cell, offset..start);

        let command = start..command_end(text, start);
        if let Some(statement) = python_statement_start(text, command.clone()) {
            offset = statement_end(text, statement);
            python.append_part(cell, statement..offset);
        } else {
            offset = command.end;
            // A number stands in for the command, which may be a value or all of a block.
            python.push(b'0', cell.range_in_file(command.clone()));
            add_command_facts(text, command, facts);
        }
    }
    python
}

fn is_one_of(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

/// Returns the offset of the first byte from `start` on that fails the test.
fn skip_while(text: &[u8], start: usize, test: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|byte| test(**byte)).count()
}

fn skip_spaces(text: &[u8], start: usize) -> usize {
    skip_while(text, start, |byte| matches!(byte, b' ' | b'\t'))
}

fn skip_word(text: &[u8], start: usize) -> usize {
    skip_while(text, start, |byte| !byte.is_ascii_whitespace())
}

fn line_end(text: &[u8], start: usize) -> usize {
    skip_while(text, start, |byte| byte != b'\n')
}

/// Returns the `name` of `%name` or `%%name`, and nothing for any other command.
fn magic_name(command: &[u8]) -> &[u8] {
    match command {
        [b'%', b'%', rest @ ..] | [b'%', rest @ ..] => leading_identifier(rest).unwrap_or_default(),
        _ => b"",
    }
}

/// Returns whether the cell starts with a magic such as `%%bash` or `%%writefile notes.txt`.
fn is_in_other_language(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    if !text.starts_with(b"%%") {
        return false;
    }
    let name = magic_name(text);
    if matches!(name, b"file" | b"writefile") {
        return !text[..line_end(text, 0)].trim_ascii_end().ends_with(b".py");
    }
    !is_one_of(&STATEMENT_MAGICS, name) && !is_one_of(&PYTHON_CELL_MAGICS, name)
}

/// Returns where IPython's syntax begins in the statement at `line_start`, if it has any.
fn command_start(text: &[u8], line_start: usize) -> Option<usize> {
    let start = skip_spaces(text, line_start);
    let line = text[start..line_end(text, start)].trim_ascii_end();
    if matches!(line, [b'%' | b'!' | b'?', ..]) || is_help_request(line) || is_automagic(line) {
        return Some(start);
    }

    // A command can be the value of an assignment, as in `files = !ls`.
    let targets_end = skip_while(text, start, |byte| {
        is_identifier_byte(byte) || b" ,.".contains(&byte)
    });
    if text.get(targets_end) != Some(&b'=') {
        return None;
    }
    let value = skip_spaces(text, targets_end + 1);
    if !matches!(text.get(value), Some(b'%' | b'!')) {
        return None;
    }
    Some(value)
}

/// Returns whether the line is like `?len`, `items.sort??` or `str.*find*?`.
fn is_help_request(line: &[u8]) -> bool {
    (line.starts_with(b"?") || line.ends_with(b"?"))
        && line
            .iter()
            .all(|byte| is_identifier_byte(*byte) || b".*?".contains(byte))
}

/// Returns whether the line is like `pip install x` or `cd ..`, and unlike `run = 1`.
fn is_automagic(line: &[u8]) -> bool {
    let name_end = skip_word(line, 0);
    let has_argument = match &line[name_end..] {
        [b' ', b'-' | b'/', next, ..] => !matches!(next, b' ' | b'=' | b'/'),
        [b' ', first, ..] => first.is_ascii_alphabetic() || matches!(first, b'.' | b'~'),
        _ => false,
    };
    has_argument && is_one_of(&AUTOMAGICS, &line[..name_end])
}

/// Returns the end of a command's last line. A `\` at the end of a line continues the command.
fn command_end(text: &[u8], start: usize) -> usize {
    let mut end = line_end(text, start);
    while end < text.len() && matches!(text[..end], [.., b'\\'] | [.., b'\\', b'\r']) {
        end = line_end(text, end + 1);
    }
    end
}

/// Returns where the statement begins in a command such as `%timeit -n 10 statement`.
fn python_statement_start(text: &[u8], command: Range<usize>) -> Option<usize> {
    let text = &text[..command.end];
    if !is_one_of(&STATEMENT_MAGICS, magic_name(&text[command.start..])) {
        return None;
    }
    let mut offset = skip_spaces(text, skip_word(text, command.start));
    while text.get(offset) == Some(&b'-') {
        let option_end = skip_word(text, offset);
        let has_value = match &text[offset..option_end] {
            [b'-', letter] => OPTIONS_WITH_VALUE.contains(letter),
            _ => false,
        };
        offset = skip_spaces(text, option_end);
        if has_value {
            offset = skip_spaces(text, skip_word(text, offset));
        }
    }
    if matches!(text.get(offset), None | Some(b'#' | b'\r' | b'%' | b'!')) {
        return None;
    }
    Some(offset)
}

/// Adds the uses in a command. The rest of the command is a string, which IPython passes on.
fn add_command_facts(text: &[u8], command: Range<usize>, facts: &mut Facts) {
    let text = &text[..command.end];
    let command_text = text[command.start..].trim_ascii_end();
    if is_help_request(command_text) {
        facts.add_uses_in(text, command);
        return;
    }
    if is_one_of(&NAME_MAGICS, magic_name(command_text)) {
        facts.add_uses_in(text, skip_word(text, command.start)..command.end);
        return;
    }

    // IPython puts the values of `$name` and `{expression}` into the command.
    let mut offset = command.start;
    while offset < command.end {
        let marker = skip_while(text, offset, |byte| !matches!(byte, b'$' | b'{'));
        if marker > offset {
            facts.regions.strings.push(offset..marker);
        }
        offset = match text.get(marker) {
            None => return,
            Some(b'$') => skip_while(text, marker + 1, is_identifier_byte),
            Some(_) => skip_while(text, marker + 1, |byte| byte != b'}'),
        };
        facts.add_uses_in(text, marker + 1..offset);
    }
}

/// Returns the offset after the line break that ends the Python statement at `start`. A `%` or `!`
/// that starts a line within brackets or a string is no command.
fn statement_end(text: &[u8], start: usize) -> usize {
    let mut open_brackets: usize = 0;
    let mut offset = start;
    while let Some(&byte) = text.get(offset) {
        offset += 1;
        match byte {
            b'\n' if open_brackets == 0 => return offset,
            b'(' | b'[' | b'{' => open_brackets += 1,
            b')' | b']' | b'}' => open_brackets = open_brackets.saturating_sub(1),
            b'#' => offset = line_end(text, offset),
            b'\\' if text[offset..].starts_with(b"\r\n") => offset += 2,
            b'\\' => offset += 1,
            b'"' | b'\'' => offset = string_end(text, offset - 1),
            _ => {}
        }
    }
    text.len()
}

/// Returns the end of the Python string whose opening quote is at `start`.
fn string_end(text: &[u8], start: usize) -> usize {
    let triple_quote = [text[start]; 3];
    let is_triple = text[start..].starts_with(&triple_quote);
    let quote = if is_triple {
        &triple_quote[..]
    } else {
        &triple_quote[..1]
    };
    let mut offset = start + quote.len();
    while let Some(&byte) = text.get(offset) {
        if text[offset..].starts_with(quote) {
            return offset + quote.len();
        }
        if byte == b'\n' && !is_triple {
            return offset;
        }
        offset += if byte == b'\\' { 2 } else { 1 };
    }
    text.len()
}
