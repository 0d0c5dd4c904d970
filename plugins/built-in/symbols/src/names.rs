//! Parses the name that a tool is asked for, and compares it with the names in the index.

/// What may stand between a qualifier and a name. `#` is for Ruby's `Type#method`.
const SEPARATORS: [&str; 5] = [".", "::", "->", "\\", "#"];

/// A name with its qualifiers, such as `Cart::total`.
#[derive(Debug, PartialEq)]
pub struct QualifiedName<'a> {
    /// The parts before the name, outermost first.
    pub qualifiers: Vec<&'a str>,
    pub name: &'a str,
}

impl<'a> QualifiedName<'a> {
    /// Splits `text` at the `SEPARATORS`. Drops a trailing `()`, the type arguments of qualifiers,
    /// and qualifiers such as `self` that name no container.
    pub fn parse(text: &'a str) -> Self {
        let mut qualifiers = Vec::new();
        let mut name = text.trim();

        // A name such as `operator->` may hold a separator, so splitting stops at an operator.
        while !is_operator_name(name)
            && let Some((before, after)) = split_at_first_separator(name)
        {
            let qualifier = without_type_arguments(before);
            if !matches!(qualifier, "" | "crate" | "self" | "super" | "this") {
                qualifiers.push(qualifier);
            }
            name = after;
        }
        // The parentheses of `operator()` are part of its name.
        if !is_operator_name(name) {
            name = without_call_parentheses(name);
        }
        Self { qualifiers, name }
    }

    /// Returns whether the qualifiers are the last of the `containers`, which are the names
    /// around a symbol, outermost first. A name without qualifiers matches any containers.
    pub fn matches_exactly(&self, containers: &[&str]) -> bool {
        containers.ends_with(&self.qualifiers)
    }

    /// Returns whether the qualifiers occur, in order, among the parts of `path` and then the
    /// containers. So `shop.total` matches a `total` anywhere in `src/shop.py`.
    pub fn matches_loosely(&self, path: &str, containers: &[&str]) -> bool {
        let mut remaining_parts = path.split(['/', '.']).chain(containers.iter().copied());
        for qualifier in &self.qualifiers {
            // Code writes the package in a folder `my-crate` as `my_crate`.
            let qualifier = qualifier.replace('-', "_");
            // `any` consumes the parts up to the match, so the next qualifier must come later.
            if !remaining_parts.any(|part| part.replace('-', "_") == qualifier) {
                return false;
            }
        }
        true
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns true for `operator->` and `operator bool`, but not for `operators` or `operator.add`.
fn is_operator_name(text: &str) -> bool {
    let Some(after_keyword) = text.strip_prefix("operator") else {
        return false;
    };
    after_keyword.starts_with(|next: char| !is_word_character(next) && next != '.')
}

/// Returns the text before and after the first separator that has something after it.
fn split_at_first_separator(text: &str) -> Option<(&str, &str)> {
    let mut splits = Vec::new();
    for separator in SEPARATORS {
        let Some((before, after)) = text.split_once(separator) else {
            continue;
        };
        // A `#` separates only after a word, as in Ruby's `Cart#total`. In JavaScript's
        // `Cart.#secret`, it belongs to the name.
        let is_private_name = separator == "#" && !before.ends_with(is_word_character);
        if !after.is_empty() && !is_private_name {
            splits.push((before, after));
        }
    }
    splits.into_iter().min_by_key(|(before, _)| before.len())
}

/// Returns `total` for `total()`.
fn without_call_parentheses(text: &str) -> &str {
    match text.strip_suffix("()") {
        Some(name) if !name.is_empty() => name,
        _ => text,
    }
}

/// Returns `Cart` for `Cart<T>`.
fn without_type_arguments(text: &str) -> &str {
    match text.split_once('<') {
        Some((name, _)) => name,
        None => text,
    }
}

/// Returns the bytes of a name in lower case and without underscores, so that `readFile` and
/// `READ_FILE` are the same.
pub fn normalized_bytes(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|byte| *byte != b'_')
        .map(|byte| byte.to_ascii_lowercase())
}

/// Returns by how many edits a suggestion may differ from a normalized name of this length: one
/// edit for every three bytes, and at most two.
pub fn max_edits(length: usize) -> usize {
    (length / 3).min(2)
}

#[cfg(test)]
mod tests {
    use super::QualifiedName;

    #[track_caller]
    fn assert_parses_as(text: &str, qualifiers: &[&str], name: &str) {
        let expected = QualifiedName {
            qualifiers: qualifiers.to_vec(),
            name,
        };
        assert_eq!(QualifiedName::parse(text), expected, "{text}");
    }

    #[test]
    fn a_name_is_split_as_each_language_writes_it() {
        assert_parses_as("total", &[], "total");
        assert_parses_as("total()", &[], "total");
        assert_parses_as("shop.Cart.total", &["shop", "Cart"], "total");
        assert_parses_as("::shop::Cart<T>::total", &["shop", "Cart"], "total");
        assert_parses_as("Cart#total", &["Cart"], "total");
        assert_parses_as("Cart.#secret", &["Cart"], "#secret");
        assert_parses_as("#secret", &[], "#secret");
        assert_parses_as("\\App\\Cart->total", &["App", "Cart"], "total");
        assert_parses_as("Cart::operator->", &["Cart"], "operator->");
        assert_parses_as("Cart::operator()", &["Cart"], "operator()");
        assert_parses_as(
            "Cart::operator std::string",
            &["Cart"],
            "operator std::string",
        );
        assert_parses_as("operator.add", &["operator"], "add");
        assert_parses_as("Größe.größer", &["Größe"], "größer");
        assert_parses_as(".", &[], ".");
    }

    #[test]
    fn qualifiers_match_containers_exactly_and_modules_loosely() {
        let path = "src/shop.py";
        let containers = ["Cart", "Line"];

        for text in ["Line.a", "Cart.Line.a"] {
            let name = QualifiedName::parse(text);
            assert!(name.matches_exactly(&containers), "{text}");
            assert!(name.matches_loosely(path, &containers), "{text}");
        }
        for text in ["Cart.a", "shop.Line.a"] {
            let name = QualifiedName::parse(text);
            assert!(!name.matches_exactly(&containers), "{text}");
            assert!(name.matches_loosely(path, &containers), "{text}");
        }
        for text in ["Line.Cart.a", "Car.a"] {
            let name = QualifiedName::parse(text);
            assert!(!name.matches_exactly(&containers), "{text}");
            assert!(!name.matches_loosely(path, &containers), "{text}");
        }
    }
}
