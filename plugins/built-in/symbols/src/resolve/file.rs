//! A file as the resolver sees it: its symbols from the index and, once it has been parsed, its facts.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use guest::facts::{Facts, Role, Snippet, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::index::IndexedFile;
use crate::symbol::{self, FileSymbols, Symbol, SymbolKind};

/// The constructors that are written as plain methods.
const CONSTRUCTOR_NAMES: [&str; 6] = [
    "__construct",
    "__init__",
    "__new__",
    "__post_init__",
    "constructor",
    "initialize",
];

pub struct File {
    /// Tells the files of one call apart.
    pub id: usize,
    pub indexed: IndexedFile,
    pub stored: FileSymbols,
    /// The folder of the file's repository, if the call covers several. Otherwise empty.
    pub project_folder: String,
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl File {
    pub fn path(&self) -> &str {
        &self.indexed.document.path
    }

    /// Returns the path from the top of the file's repository, which alone says what kind of file it is.
    pub fn path_in_project(&self) -> &str {
        self.path()[self.project_folder.len()..].trim_start_matches('/')
    }

    /// Returns the file's symbols, without its aliases.
    pub fn symbols(&self) -> &[Symbol] {
        symbol::without_aliases(&self.stored.symbols)
    }

    pub fn definition(self: &Rc<Self>, position: usize) -> Definition {
        Definition {
            file: self.clone(),
            position: position as u32,
        }
    }

    /// Returns the symbols that define `name`.
    pub fn definitions_of(self: &Rc<Self>, name: &str) -> Vec<Definition> {
        let mut definitions = Vec::new();
        for (position, symbol) in self.symbols().iter().enumerate() {
            if symbol.name == name && symbol.kind.defines_name() {
                definitions.push(self.definition(position));
            }
        }
        definitions
    }

    /// Returns the symbols that cover `offset`, innermost first.
    pub fn definitions_around(self: &Rc<Self>, offset: u32) -> Vec<Definition> {
        let symbols = self.symbols();
        let started_count = symbols.partition_point(|symbol| symbol.whole.start <= offset);
        let started = &symbols[..started_count];
        let Some(innermost) = started
            .iter()
            .rposition(|symbol| symbol.whole.contains(&offset))
        else {
            return Vec::new();
        };
        let innermost = self.definition(innermost);
        let mut around = innermost.ancestors();
        around.insert(0, innermost);
        around
    }
}

/// A symbol, and the file that has it.
#[derive(Clone, PartialEq)]
pub struct Definition {
    pub file: Rc<File>,
    /// Its position in `FileSymbols::symbols`.
    pub position: u32,
}

impl Definition {
    pub fn symbol(&self) -> &Symbol {
        &self.file.stored.symbols[self.position as usize]
    }

    /// Tells the definitions of one call apart.
    pub fn key(&self) -> (usize, u32) {
        (self.file.id, self.position)
    }

    pub fn name(&self) -> &str {
        &self.symbol().name
    }

    pub fn full_name(&self) -> String {
        symbol::full_name(&self.file.stored.symbols, self.symbol())
    }

    pub fn parent(&self) -> Option<Definition> {
        Some(self.file.definition(self.symbol().parent? as usize))
    }

    /// Returns the symbols that this one is written in, innermost first.
    pub fn ancestors(&self) -> Vec<Definition> {
        let ancestors = std::iter::successors(self.parent(), Definition::parent);
        ancestors.take(symbol::MAX_ANCESTORS).collect()
    }

    pub fn has_children(&self) -> bool {
        let next = self.file.symbols().get(self.position as usize + 1);
        next.is_some_and(|next| next.parent == Some(self.position))
    }

    /// Returns the symbols directly in this one that define `name`.
    pub fn children_named(&self, name: &str) -> Vec<Definition> {
        let mut children = self.file.definitions_of(name);
        children.retain(|child| child.symbol().parent == Some(self.position));
        children
    }

    pub fn is_constructor(&self) -> bool {
        let kind = self.symbol().kind;
        kind == SymbolKind::Constructor
            || (kind == SymbolKind::Method && CONSTRUCTOR_NAMES.contains(&self.name()))
    }

    /// Returns whether this is a constructor with its class's name. That name means the class.
    pub fn is_named_after_its_class(&self) -> bool {
        self.symbol().kind == SymbolKind::Constructor && self.owner_name() == Some(self.name())
    }

    /// Returns whether this is a field that is no method too, as one in the head of a Java record is.
    pub fn is_plain_field(&self) -> bool {
        let is_in_head = self.parent().is_some_and(|parent| {
            parent
                .symbol()
                .signature
                .contains(&self.symbol().name_offset)
        });
        self.symbol().kind == SymbolKind::Field && !is_in_head
    }

    /// Returns the name of the type that this is a member of, if any.
    pub fn owner_name(&self) -> Option<&str> {
        let symbol = self.symbol();
        if self.has_owner_in_name() {
            return symbol.owners.last().map(String::as_str);
        }
        let parent = &self.file.stored.symbols[symbol.parent? as usize];
        if parent.kind.has_members() {
            return Some(&parent.name);
        }
        None
    }

    /// Returns whether the definition spells out its type, as `void Cart::clear()` does. The qualifiers
    /// of a type, an extension or a namespace do not, and nor may those of a top-level function in PHP.
    pub fn has_owner_in_name(&self) -> bool {
        let symbol = self.symbol();
        !symbol.owners.is_empty()
            && !symbol.kind.is_type_or_module()
            && !symbol.kind.extends_type()
            && symbol.owners.join(".") != self.file.stored.package
    }

    /// Returns the package or namespace in which this name stands at the top level. Returns `None` for
    /// a member, and for a name inside a function.
    pub fn namespace(&self) -> Option<String> {
        if self.has_owner_in_name() {
            return None;
        }
        let kind = self.symbol().kind;
        let mut namespaces = Vec::new();
        for ancestor in self.ancestors() {
            // In `typedef enum color { RED } color_t`, all three names are at the top level.
            let is_see_through = match ancestor.symbol().kind {
                SymbolKind::Namespace => {
                    namespaces.push(ancestor);
                    continue;
                }
                SymbolKind::Enum => kind == SymbolKind::Variant,
                SymbolKind::Type | SymbolKind::Variable => {
                    kind == SymbolKind::Variant || kind.is_type_or_module()
                }
                _ => false,
            };
            if !is_see_through {
                return None;
            }
        }

        let mut name = namespace_name(&self.file, &namespaces);
        let qualifier = self.symbol().owners.join(".");
        if qualifier != name {
            name = join_names(&name, &qualifier);
        }
        Some(name)
    }
}

/// Returns the full name of the innermost of the nested `namespaces`, which come innermost first.
pub fn namespace_name(file: &File, namespaces: &[Definition]) -> String {
    let mut name = file.stored.package.clone();
    for namespace in namespaces.iter().rev() {
        let written = join_names(&namespace.symbol().owners.join("."), namespace.name());
        // The statement that declares the file's package may be a symbol too.
        if written != file.stored.package {
            name = join_names(&name, &written);
        }
    }
    name
}

/// Joins two names with a dot. Either may be empty.
pub fn join_names(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() {
        return format!("{outer}{inner}");
    }
    format!("{outer}.{inner}")
}

/// A file that has been parsed during this call.
pub struct ParsedSource {
    pub file: Rc<File>,
    pub language: String,
    pub text: Vec<u8>,
    pub facts: Facts,
    /// For the offset of each definition's name, its position in `facts.definitions`.
    definitions_by_offset: FxHashMap<u32, u32>,
    assignments_by_name: OnceCell<FxHashMap<String, Vec<u32>>>,
}

impl ParsedSource {
    pub fn new(file: Rc<File>, language: String, text: Vec<u8>, facts: Facts) -> Self {
        let mut definitions_by_offset = FxHashMap::default();
        for (definition, position) in facts.definitions.iter().zip(0..) {
            definitions_by_offset
                .entry(definition.name.span.start)
                .or_insert(position);
        }
        Self {
            file,
            language,
            text,
            facts,
            definitions_by_offset,
            assignments_by_name: OnceCell::new(),
        }
    }

    /// Returns the family of the file's language, which is empty if the language has no rules.
    pub fn family(&self) -> &str {
        self.facts.rules.as_ref().map_or("", |rules| &rules.family)
    }

    /// Returns the positions of the uses that assign to `name`, without those that declare or clear it.
    pub fn assignments_to(&self, name: &str) -> &[u32] {
        let by_name = self
            .assignments_by_name
            .get_or_init(|| self.find_assignments());
        by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn find_assignments(&self) -> FxHashMap<String, Vec<u32>> {
        let mut declared_offsets = FxHashSet::default();
        declared_offsets.extend(self.definitions_by_offset.keys());
        for binding in &self.facts.bindings {
            declared_offsets.insert(&binding.name.span.start);
        }
        let mut by_name: FxHashMap<String, Vec<u32>> = FxHashMap::default();
        for (name_use, position) in self.facts.uses.iter().zip(0..) {
            let span = name_use.name.span;
            if name_use.role == Role::Write
                && !declared_offsets.contains(&span.start)
                && !assigns_null(&self.text[span.end as usize..])
            {
                let name = self.text_of(name_use.name).into_owned();
                by_name.entry(name).or_default().push(position);
            }
        }
        by_name
    }

    pub fn text_of(&self, snippet: Snippet) -> Cow<'_, str> {
        String::from_utf8_lossy(self.facts.text_of(snippet, &self.text))
    }

    /// Returns whether the text before `offset` ends in `token`, apart from whitespace.
    pub fn is_preceded_by(&self, offset: u32, token: &str) -> bool {
        let before = self.text[..offset as usize].trim_ascii_end();
        before.ends_with(token.as_bytes())
    }

    pub fn is_named(&self, snippet: Snippet, name: &str) -> bool {
        self.facts.text_of(snippet, &self.text) == name.as_bytes()
    }

    /// Returns the positions of the uses of `name`.
    pub fn uses_of(&self, name: &str) -> Vec<u32> {
        let mut positions = Vec::new();
        for (name_use, position) in self.facts.uses.iter().zip(0..) {
            if self.is_named(name_use.name, name) {
                positions.push(position);
            }
        }
        positions
    }

    /// Returns the symbol for a position in `facts.definitions`, which has another order than the index.
    pub fn symbol_for(&self, position: u32) -> Option<Definition> {
        self.symbol_at(self.facts.definitions[position as usize].name.span.start)
    }

    /// Returns the symbol whose name starts at `offset`.
    pub fn symbol_at(&self, offset: u32) -> Option<Definition> {
        if !self.definitions_by_offset.contains_key(&offset) {
            return None;
        }
        let symbols = self.file.symbols();
        let position = symbols
            .iter()
            .position(|symbol| symbol.name_offset == offset)?;
        Some(self.file.definition(position))
    }

    /// Returns the offset at which a symbol's scope starts, if the language has limited it to a block.
    pub fn block_of(&self, symbol: &Symbol) -> Option<u32> {
        let binding = self
            .facts
            .bindings
            .iter()
            .find(|binding| binding.name.span.start == symbol.name_offset);
        if let Some(binding) = binding {
            return Some(binding.scope.start);
        }
        let import = self.facts.imports.iter().find(|import| {
            !import.is_exported
                && import
                    .local
                    .is_some_and(|local| local.span.start == symbol.name_offset)
        })?;
        Some(import.scope.start)
    }

    /// Returns a symbol's declared type, its initializer, its return type or the type that it renames.
    pub fn declared_type(&self, symbol: &Symbol) -> Value {
        match self.definitions_by_offset.get(&symbol.name_offset) {
            Some(&position) => self.facts.definitions[position as usize].type_,
            None => Value::Unknown,
        }
    }

    /// Returns whether the use at `offset` names a base of some type.
    pub fn is_base_at(&self, offset: u32) -> bool {
        self.facts.bases.iter().any(|base| match base.type_ {
            Value::OfUse(position) => self.facts.uses[position as usize].name.span.start == offset,
            _ => false,
        })
    }

    pub fn declared_bases(&self, symbol: &Symbol) -> Vec<Value> {
        let position = self.definitions_by_offset.get(&symbol.name_offset);
        let mut bases = Vec::new();
        for base in &self.facts.bases {
            if Some(&base.definition) == position {
                bases.push(base.type_);
            }
        }
        bases
    }
}

/// Returns whether the text after a name is the rest of a statement such as `name = None`.
fn assigns_null(after_name: &[u8]) -> bool {
    let Some(value) = after_name.trim_ascii_start().strip_prefix(b"=") else {
        return false;
    };
    let statement_end = memchr::memchr2(b';', b'\n', value).unwrap_or(value.len());
    matches!(
        value[..statement_end].trim_ascii(),
        b"None" | b"nil" | b"null" | b"undefined"
    )
}
