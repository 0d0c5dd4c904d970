//! Finds the global variables of a script. The shell does not tell a definition from a later
//! assignment, so each variable gets one symbol in a file.

use std::collections::HashSet;
use std::ops::Range;

use language_kit::{Node, Symbol, SymbolKind, Tree, named_children};

use crate::words::variable_name_length;

/// A place that gives a variable a value, or declares it.
struct Assignment<'tree> {
    name: Range<usize>,
    statement: Node<'tree>,
    is_in_function: bool,
    is_read_only: bool,
}

/// Collects the assignments and the names of the local variables in a tree.
struct Collector<'a> {
    text: &'a [u8],
    assignments: Vec<Assignment<'a>>,
    local_names: HashSet<&'a [u8]>,
}

/// Returns a symbol for each variable's first assignment outside any function, or else for its
/// first in a function.
pub fn global_variables(tree: &Tree, text: &[u8]) -> Vec<Symbol> {
    let mut collector = Collector {
        text,
        assignments: Vec::new(),
        local_names: HashSet::new(),
    };
    collector.collect(tree.root_node());
    let mut assignments = collector.assignments;
    assignments.sort_by_key(|assignment| (assignment.is_in_function, assignment.name.start));

    let mut defined_names = HashSet::new();
    let mut symbols = Vec::new();
    for assignment in assignments {
        let name = &text[assignment.name.clone()];
        // A function sees the local variables of its callers, so a `local` in any function counts.
        let is_local = assignment.is_in_function && collector.local_names.contains(name);
        if is_local || !defined_names.insert(name) {
            continue;
        }
        symbols.push(symbol_for(&assignment, text));
    }
    symbols
}

fn symbol_for(assignment: &Assignment, text: &[u8]) -> Symbol {
    /// A signature ends with the name's line, or this far after the name.
    const MAX_VALUE_BYTES: usize = 500;
    let kind = if assignment.is_read_only {
        SymbolKind::Constant
    } else {
        SymbolKind::Variable
    };
    let name = assignment.name.clone();
    let whole = assignment.statement.byte_range();
    let value_length = text[name.end..whole.end]
        .iter()
        .take(MAX_VALUE_BYTES)
        .take_while(|byte| **byte != b'\n')
        .count();
    Symbol::new(
        kind,
        &text[name.clone()],
        name.start,
        whole,
        name.end + value_length,
    )
}

impl<'a> Collector<'a> {
    fn collect(&mut self, root: Node<'a>) {
        // Each node comes with whether it is in a function.
        let mut pending = vec![(root, false)];
        while let Some((node, is_in_function)) = pending.pop() {
            let kind = node.kind();
            if kind == "declaration_command" {
                self.add_declaration(node, is_in_function);
                continue;
            }
            if let Some(name) = self.assigned_name(node) {
                self.assignments.push(Assignment {
                    name,
                    statement: node,
                    is_in_function,
                    is_read_only: false,
                });
            }
            // An assignment in a subshell, or before a command's name, does not last.
            if matches!(kind, "command" | "subshell") {
                continue;
            }
            for child in named_children(node) {
                pending.push((child, is_in_function || kind == "function_definition"));
            }
        }
    }

    /// Adds the names of a `declare`, `export`, `local`, `readonly` or `typeset`.
    fn add_declaration(&mut self, statement: Node<'a>, is_in_function: bool) {
        let keyword = statement.child(0).map_or("", |keyword| keyword.kind());
        let arguments = named_children(statement);
        let mut options = Vec::new();
        for argument in &arguments {
            if let Some(letters) = self.text[argument.byte_range()].strip_prefix(b"-") {
                options.extend_from_slice(letters);
            }
        }
        // These options are about functions, or only print.
        if options.iter().any(|letter| b"fFp".contains(letter)) {
            return;
        }
        let is_local = match keyword {
            "export" | "readonly" => false,
            "local" => true,
            _ => is_in_function && !options.contains(&b'g'),
        };
        let is_read_only = keyword == "readonly" || options.contains(&b'r');

        for argument in arguments {
            let mut name = self.assigned_name(argument);
            // `export NAME` and `readonly NAME` are about a variable that exists.
            let argument_text = &self.text[argument.byte_range()];
            if variable_name_length(argument_text) == argument_text.len()
                && !argument_text.is_empty()
                && !matches!(keyword, "export" | "readonly")
            {
                name = Some(argument.byte_range());
            }
            let Some(name) = name else {
                continue;
            };
            if is_local {
                self.local_names.insert(&self.text[name]);
            } else {
                self.assignments.push(Assignment {
                    name,
                    statement,
                    is_in_function,
                    is_read_only,
                });
            }
        }
    }

    /// Returns the `name` of `name=…`, `name+=…` or `name[index]=…`.
    fn assigned_name(&self, node: Node) -> Option<Range<usize>> {
        if node.kind() != "variable_assignment" {
            return None;
        }
        let length = variable_name_length(&self.text[node.byte_range()]);
        if length == 0 {
            return None;
        }
        Some(node.start_byte()..node.start_byte() + length)
    }
}
