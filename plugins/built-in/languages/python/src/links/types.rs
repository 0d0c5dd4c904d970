//! Works out what a type stands for. It reads the type's text and not its tree, since any part of a
//! type may be in quotes.

use language_kit::Value;
use language_kit::text::is_identifier_byte;

/// A longer or more deeply nested type is not read.
const MAX_TYPE_BYTES: usize = 1000;
const MAX_DEPTH: usize = 8;

/// A part of the file.
#[derive(Clone, Copy)]
struct TypeText<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl TypeText<'_> {
    /// Returns a part of this text, without the whitespace and quotes around it.
    fn part(self, mut start: usize, mut end: usize) -> Self {
        while start < end && is_padding(self.bytes[start]) {
            start += 1;
        }
        while start < end && is_padding(self.bytes[end - 1]) {
            end -= 1;
        }
        Self {
            bytes: &self.bytes[start..end],
            offset: self.offset + start,
        }
    }

    /// Splits the text at each `separator` that is outside brackets. Leaves out empty parts.
    fn split(self, separator: u8) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut open_brackets = 0;
        let mut start = 0;
        for (position, &byte) in self.bytes.iter().enumerate() {
            if matches!(byte, b'[' | b'(') {
                open_brackets += 1;
            } else if matches!(byte, b']' | b')') {
                open_brackets -= 1;
            } else if byte == separator && open_brackets == 0 {
                parts.push(self.part(start, position));
                start = position + 1;
            }
        }
        parts.push(self.part(start, self.bytes.len()));
        parts.retain(|part| !part.bytes.is_empty());
        parts
    }
}

fn is_padding(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'')
}

/// `offset` is where `bytes` start in the file.
pub fn type_of_text(bytes: &[u8], offset: usize) -> Value {
    if bytes.len() > MAX_TYPE_BYTES || bytes.contains(&b'#') {
        return Value::Expression;
    }
    type_of(TypeText { bytes, offset }, 0)
}

fn type_of(text: TypeText, depth: usize) -> Value {
    if depth > MAX_DEPTH {
        return Value::Expression;
    }
    let alternatives = text.split(b'|');
    let [text] = alternatives[..] else {
        return type_of_union(&alternatives, depth);
    };

    let mut path = text;
    let mut arguments = Vec::new();
    if let Some(bracket) = text.bytes.iter().position(|&byte| byte == b'[')
        && text.bytes.ends_with(b"]")
    {
        path = text.part(0, bracket);
        arguments = text.part(bracket + 1, text.bytes.len() - 1).split(b',');
    }
    let is_path = path
        .bytes
        .iter()
        .all(|&byte| byte == b'.' || is_identifier_byte(byte));
    match path.split(b'.').last() {
        Some(&name) if is_path => type_of_name(name, &arguments, depth),
        _ => Value::Expression,
    }
}

/// Returns the type that all the alternatives but `None` have, if they have the same.
fn type_of_union(alternatives: &[TypeText], depth: usize) -> Value {
    let mut values = Vec::new();
    for &alternative in alternatives {
        if alternative.bytes != b"None" {
            values.push(type_of(alternative, depth + 1));
        }
    }
    values.dedup();
    match &values[..] {
        [value] => value.clone(),
        _ => Value::Expression,
    }
}

/// Returns what `name[arguments]` stands for.
fn type_of_name(name: TypeText, arguments: &[TypeText], depth: usize) -> Value {
    let argument = |position: usize| match arguments.get(position) {
        Some(&text) => type_of(text, depth + 1),
        None => Value::Expression,
    };
    match str::from_utf8(name.bytes).unwrap_or_default() {
        "bool" | "bytearray" | "bytes" | "complex" | "float" | "int" | "str" => Value::External,
        "Self" => Value::OwnType,
        // A value of the project's own may have any of these types.
        "Any" | "BaseException" | "Callable" | "Exception" | "Literal" | "ModuleType" | "None"
        | "object" | "TypeAlias" => Value::Expression,
        "Union" => type_of_union(arguments, depth),
        "Annotated" | "ClassVar" | "Final" | "InitVar" | "Optional" | "Type" | "type" => {
            argument(0)
        }
        // `await` and `with` are taken to give their operand, so these stand for their results.
        "AbstractAsyncContextManager"
        | "AbstractContextManager"
        | "AsyncContextManager"
        | "Awaitable"
        | "ContextManager" => argument(0),
        "Coroutine" => argument(2),
        "AsyncGenerator" | "AsyncIterable" | "AsyncIterator" | "Collection" | "Deque" | "deque"
        | "FrozenSet" | "frozenset" | "Generator" | "Iterable" | "Iterator" | "List" | "list"
        | "MutableSequence" | "Sequence" | "Set" | "set"
            if !arguments.is_empty() =>
        {
            collection_of(argument(0))
        }
        // These give their value with `get`, as a map does.
        "ContextVar" | "Queue" | "SimpleQueue" if !arguments.is_empty() => {
            collection_of(argument(0))
        }
        "Tuple" | "tuple" if arguments.len() == 2 && arguments[1].bytes == b"..." => {
            collection_of(argument(0))
        }
        // A loop over a map gives its keys, which must not be mistaken for its values.
        "DefaultDict" | "defaultdict" | "Dict" | "dict" | "Mapping" | "MutableMapping"
        | "OrderedDict"
            if argument(0) == Value::External =>
        {
            collection_of(argument(1))
        }
        "dict" | "frozenset" | "list" | "set" | "tuple" => Value::External,
        _ => Value::Of(name.offset),
    }
}

fn collection_of(element: Value) -> Value {
    match element {
        Value::Of(_) => element.collection(),
        _ => Value::External,
    }
}
