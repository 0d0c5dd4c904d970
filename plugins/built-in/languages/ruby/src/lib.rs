//! The rules for Ruby.

mod links;
mod scopes;

use std::borrow::Cow;
use std::ops::Range;

use language_kit::text::leading_identifier;
use language_kit::{
    Definition, Facts, Grammar, Language, Node, ParseError, Plugin, Source, SymbolKind, TreeWalker,
    VisitedNode, named_children,
};

pub static PLUGIN: Plugin = Plugin {
    name: "ruby",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Ruby",
    languages: &[Language {
        extensions: &[
            "rb", "rake", "gemspec", "ru", "rbi", "jbuilder", "podspec", "thor",
        ],
        file_names: &[
            "Brewfile",
            "Capfile",
            "Fastfile",
            "Gemfile",
            "Guardfile",
            "Podfile",
            "Rakefile",
            "Vagrantfile",
        ],
        interpreters: &["ruby", "jruby"],
        ..Language::new("ruby", parse)
    }],
};
language_kit::export!(PLUGIN);

static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_ruby::LANGUAGE.into(),
    name_kinds: &[
        "identifier",
        "constant",
        "instance_variable",
        "class_variable",
        "global_variable",
    ],
    string_kinds: &[
        "string_content",
        "heredoc_content",
        // The `key` of `key: value`.
        "hash_key_symbol",
        // The text after `__END__`.
        "uninterpreted",
    ],
    decorator_kinds: &[],
    definition_keywords: &[
        ("def", SymbolKind::Method),
        ("class", SymbolKind::Class),
        ("module", SymbolKind::Module),
    ],
    prepare_text,
    rules,
};

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let text = prepare_text(source.text).ok_or_else(language_kit::beyond_limits)?;
    let tree = GRAMMAR.build_tree(&text)?;
    let mut facts = GRAMMAR.facts(&tree, &text)?;
    facts.links = links::find_links(&tree, &text);
    Ok(facts)
}

/// The limit on what the grammar's scanner (its tokenizer) stores for the heredocs that start on
/// one line. It keeps their names in a buffer of fixed size, and each name's length in a byte.
const MAX_HEREDOC_BYTES_PER_LINE: usize = 200;
/// What the scanner stores for a heredoc besides its name: three flags and the name's length.
const HEREDOC_OVERHEAD_BYTES: usize = 4;

/// Returns the text unchanged. Returns `None`, so that the file is not parsed, if the heredocs on a
/// line could overrun the scanner's buffer.
fn prepare_text(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    for line in text.split(|&byte| byte == b'\n') {
        let mut heredoc_bytes = 0;
        for operator_start in memchr::memmem::find_iter(line, b"<<") {
            let after_operator = &line[operator_start + "<<".len()..];
            if let Some(name_length) = heredoc_name_length(after_operator) {
                heredoc_bytes += HEREDOC_OVERHEAD_BYTES + name_length;
            }
            if heredoc_bytes > MAX_HEREDOC_BYTES_PER_LINE {
                return None;
            }
        }
    }
    Some(Cow::Borrowed(text))
}

/// Returns the length of `NAME` in `<<NAME`, `<<~NAME` or `<<-"NAME"`, given the text after the
/// `<<`. Returns `None` if no name follows.
fn heredoc_name_length(after_operator: &[u8]) -> Option<usize> {
    let from_name = match after_operator.first()? {
        b'~' | b'-' => &after_operator[1..],
        _ => after_operator,
    };

    let (&first, after_first) = from_name.split_first()?;
    if matches!(first, b'"' | b'\'' | b'`') {
        let closing_quote = memchr::memchr(first, after_first);
        // Without a closing quote, the rest of the line counts as the name.
        return Some(closing_quote.unwrap_or(after_first.len()));
    }
    let name = leading_identifier(from_name)?;
    Some(name.len())
}

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let node = visited.node;
    match visited.kind {
        "method" | "singleton_method" => method_definition(walker, visited),
        "class" => constant_definition(walker, SymbolKind::Class, visited.field("name")?, node),
        "module" => constant_definition(walker, SymbolKind::Module, visited.field("name")?, node),
        "assignment" | "operator_assignment" => {
            define_assigned_constants(walker, visited.field("left")?, node);
            None
        }
        "alias" => {
            let name = visited.field("name")?;
            Some(Definition {
                name: range_without_colon(name),
                ..Definition::new(SymbolKind::Method, name, node)
            })
        }
        "call" => {
            define_generated_methods(walker, visited);
            None
        }
        // A Ruby symbol such as `:total` counts as a use of (a reference to) the name `total`,
        // since callbacks and delegations name a method that way.
        "simple_symbol" => {
            walker.add_use(range_without_colon(node));
            None
        }
        _ => None,
    }
}

fn method_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    // Classes need no check here, since `TreeWalker::define` turns a function that is directly in a
    // class into a method.
    let is_method =
        visited.kind == "singleton_method" || walker.has_container_of_kind(SymbolKind::Module);
    let kind = if is_method {
        SymbolKind::Method
    } else {
        SymbolKind::Function
    };
    let name = visited.field("name")?;

    // `Definition::body` only marks where the signature ends. It is set to the next node, because
    // the method's real body may come after comments, which do not belong in the signature.
    let last_in_signature = visited.field("parameters").unwrap_or(name);
    Some(Definition {
        body: last_in_signature.next_sibling(),
        ..Definition::new(kind, name, visited.node)
    })
}

/// Defines each constant in the target of an assignment, such as `A` or `A, B`.
fn define_assigned_constants(walker: &mut TreeWalker, target: Node, assignment: Node) {
    let names = if target.kind() == "left_assignment_list" {
        named_children(target)
    } else {
        vec![target]
    };
    for name in names {
        if let Some(definition) =
            constant_definition(walker, SymbolKind::Constant, name, assignment)
        {
            walker.define(definition);
        }
    }
}

/// Defines the methods that a call such as `attr_reader :a, :b` or `define_method :c` creates.
fn define_generated_methods(walker: &mut TreeWalker, call: VisitedNode) {
    let Some(method) = call.field("method") else {
        return;
    };
    let kind = match walker.node_bytes(method) {
        b"attr_reader" | b"attr_writer" | b"attr_accessor" => SymbolKind::Property,
        b"alias_method" | b"define_method" => SymbolKind::Method,
        _ => return,
    };
    let Some(argument_list) = call.field("arguments") else {
        return;
    };

    let mut arguments = named_children(argument_list);
    if kind == SymbolKind::Method {
        // `alias_method` and `define_method` create one method, which their first argument names.
        arguments.truncate(1);
    }
    for argument in arguments {
        if argument.kind() == "simple_symbol" {
            walker.define(Definition {
                name: range_without_colon(argument),
                body: call.field("block"),
                ..Definition::new(kind, argument, call.node)
            });
        }
    }
}

/// Returns the definition of `Name` or `Outer::Name`, or `None` if `full_name` is not a Ruby
/// constant.
fn constant_definition<'tree>(
    walker: &TreeWalker,
    kind: SymbolKind,
    full_name: Node,
    whole: Node<'tree>,
) -> Option<Definition<'tree>> {
    let name = full_name.child_by_field_name("name").unwrap_or(full_name);
    if name.kind() != "constant" {
        return None;
    }

    // The owners of `A::B::Name` are `A` and `B`.
    let mut owners = Vec::new();
    if let Some(scope) = full_name.child_by_field_name("scope") {
        for part in walker.node_as_name(scope).split("::") {
            // The first part of `::A::Name` is empty.
            if !part.is_empty() {
                owners.push(part.to_owned());
            }
        }
    }
    Some(Definition {
        owners,
        // Without a `body`, the signature ends with the name's line.
        body: None,
        ..Definition::new(kind, name, whole)
    })
}

/// Returns the range of a name, without the colon if the name is a Ruby symbol such as `:total`.
fn range_without_colon(name: Node) -> Range<usize> {
    if name.kind() == "simple_symbol" {
        name.start_byte() + 1..name.end_byte()
    } else {
        name.byte_range()
    }
}
