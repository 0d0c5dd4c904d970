//! Goes through a component's file, and divides it into text, tags, expressions and scripts.

use std::ops::Range;

use language_kit::text::{BYTE_ORDER_MARK, is_identifier_byte};
use language_kit::{Facts, ParseError};

use super::tags::{self, Tag};
use super::{Framework, add_error, add_string, find, svelte, vue};
use crate::script::{self, Dialect};

/// Each script takes a parser of its own. A component has one or two, and any beyond this number
/// count as embedded code.
const MAX_SCRIPTS: usize = 16;

struct MarkupScanner<'a> {
    framework: Framework,
    text: &'a [u8],
    facts: Facts,
    scripts: Vec<(Dialect, Range<usize>)>,
    /// The start of each `<template>` of Vue that is not closed yet.
    open_templates: Vec<usize>,
    /// The position in `facts.symbols` of each snippet of Svelte that is not closed yet.
    open_snippets: Vec<u32>,
}

pub fn scan(framework: Framework, text: &[u8], wants_links: bool) -> Result<Facts, ParseError> {
    let mut scanner = MarkupScanner {
        framework,
        text,
        facts: Facts::default(),
        scripts: Vec::new(),
        open_templates: Vec::new(),
        open_snippets: Vec::new(),
    };
    scanner.scan_file();
    scanner.report_unclosed_blocks();

    let mut facts = scanner.facts;
    for (dialect, script) in scanner.scripts {
        let mut script_facts = script::parse(dialect, &text[script.clone()], wants_links)?;
        script_facts.map_ranges(|range| script.start + range.start..script.start + range.end);
        for import in &mut script_facts.links.imports {
            // The scripts of a component share their top-level imports.
            if import.scope.start == script.start && !import.scope.is_empty() {
                import.scope = 0..text.len();
            }
        }
        facts.append(script_facts);
    }
    facts.regions.strings.sort_by_key(|string| string.start);
    Ok(facts)
}

impl MarkupScanner<'_> {
    fn scan_file(&mut self) {
        let text = self.text;
        let mut offset = 0;
        if text.starts_with(BYTE_ORDER_MARK) {
            offset = BYTE_ORDER_MARK.len();
        }
        let mut text_start = offset;
        while let Some(distance) = memchr::memchr2(b'<', b'{', &text[offset..]) {
            let start = offset + distance;
            let end = match (&text[start..], self.framework) {
                ([b'<', b'!', b'-', b'-', ..], _) => self.scan_comment(start),
                ([b'<', b'/', first, ..], _) if first.is_ascii_alphabetic() => {
                    self.scan_closing_tag(start)
                }
                ([b'<', first, ..], _) if first.is_ascii_alphabetic() => self.scan_element(start),
                ([b'{', b'{', ..], Framework::Vue) => {
                    vue::scan_interpolation(text, &mut self.facts, start)
                }
                ([b'{', ..], Framework::Svelte) => self.scan_svelte_braces(start),
                _ => {
                    offset = start + 1;
                    continue;
                }
            };
            add_string(text, &mut self.facts, text_start..start);
            offset = end.unwrap_or_else(|| self.skip_after_error(start));
            text_start = offset;
        }
        add_string(text, &mut self.facts, text_start..text.len());
    }

    /// Gives up on the markup from `start`, and returns the offset of the next script, so that a
    /// half-written template hides none of the script's symbols.
    fn skip_after_error(&mut self, start: usize) -> usize {
        let is_first_error = !self.facts.has_errors();
        let mut end = self.text.len();
        // A failed scan may read all the rest, so resuming again would take quadratic time.
        if is_first_error && let Some(script_start) = find(self.text, start, b"\n<script") {
            end = script_start;
        }
        self.facts.uses.retain(|name| name.start < start);
        self.facts
            .renamed_uses
            .retain(|name| name.range.start < start);
        self.facts
            .regions
            .strings
            .retain(|range| range.end <= start);
        self.facts
            .regions
            .comments
            .retain(|range| range.end <= start);
        self.open_templates.clear();
        add_error(&mut self.facts, start..end);
        end
    }

    fn report_unclosed_blocks(&mut self) {
        let near_errors = &mut self.facts.regions.near_errors;
        if let Some(&start) = self.open_templates.first() {
            near_errors.push(start..self.text.len());
        }
        if let Some(&position) = self.open_snippets.first() {
            let start = self.facts.symbols[position as usize].whole.start;
            near_errors.push(start..self.text.len());
        }
    }

    fn scan_comment(&mut self, start: usize) -> Option<usize> {
        let end = find(self.text, start, b"-->")? + "-->".len();
        self.facts.regions.comments.push(start..end);
        Some(end)
    }

    fn scan_svelte_braces(&mut self, start: usize) -> Option<usize> {
        let end = svelte::scan_braces(self.text, &mut self.facts, start)?;
        svelte::track_snippets(
            self.text,
            &mut self.facts,
            &mut self.open_snippets,
            start..end,
        );
        Some(end)
    }

    fn scan_closing_tag(&mut self, start: usize) -> Option<usize> {
        let tag = tags::scan(
            self.framework,
            self.text,
            &mut self.facts,
            start + "</".len(),
        )?;
        if tag.name == b"template" {
            self.open_templates.pop();
        }
        Some(tag.end)
    }

    /// Records an opening tag, and the element's content if that is not markup. Returns the offset
    /// at which the markup continues.
    fn scan_element(&mut self, start: usize) -> Option<usize> {
        let text = self.text;
        let tag = tags::scan(self.framework, text, &mut self.facts, start + 1)?;
        if tag.is_self_closing {
            return Some(tag.end);
        }

        let is_vue = self.framework == Framework::Vue;
        let is_vue_block = is_vue && self.open_templates.is_empty();
        let is_template = is_vue && tag.name == b"template";
        if is_template && matches!(tag.language, b"" | b"html") {
            self.open_templates.push(start);
            return Some(tag.end);
        }
        let is_script_or_style = matches!(tag.name, b"script" | b"style");
        if !is_script_or_style && !is_vue_block && !tag.is_verbatim {
            return Some(tag.end);
        }

        let content = tag.end..find_closing_tag(text, &tag)?;
        let end = find(text, content.end, b">")? + 1;
        match tag.name {
            b"script" => self.add_script(tag.language, content),
            b"style" if is_vue => vue::scan_style(text, &mut self.facts, content),
            b"template" => self.facts.regions.embedded_code.push(content),
            _ => add_string(text, &mut self.facts, content),
        }
        Some(end)
    }

    fn add_script(&mut self, language: &[u8], content: Range<usize>) {
        let dialect = match language {
            b""
            | b"js"
            | b"jsx"
            | b"javascript"
            | b"babel"
            | b"module"
            | b"text/javascript"
            | b"application/javascript"
            | b"text/babel" => Some(Dialect::JavaScript),
            b"ts" | b"typescript" | b"text/typescript" => Some(Dialect::TypeScript),
            b"tsx" => Some(Dialect::Tsx),
            _ => None,
        };
        if let Some(dialect) = dialect
            && self.scripts.len() < MAX_SCRIPTS
        {
            self.scripts.push((dialect, content));
        } else {
            self.facts.regions.embedded_code.push(content);
        }
    }
}

/// Returns the start of the first closing tag with the name of `tag`.
fn find_closing_tag(text: &[u8], tag: &Tag) -> Option<usize> {
    let pattern = [b"</", tag.name].concat();
    for distance in memchr::memmem::find_iter(&text[tag.end..], &pattern) {
        let start = tag.end + distance;
        let next_byte = *text.get(start + pattern.len())?;
        if !is_identifier_byte(next_byte) && next_byte != b'-' {
            return Some(start);
        }
    }
    None
}
