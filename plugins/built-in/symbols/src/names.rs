//! The rules about names that answers follow.

/// A name as it was asked for, such as `Cart::total`.
#[derive(Debug, PartialEq)]
pub struct Qualified<'a> {
    /// Outermost first.
    pub qualifiers: Vec<&'a str>,
    pub name: &'a str,
}

impl<'a> Qualified<'a> {
    /// Takes `.`, `::`, `->` and `\` as separators, and Ruby's `Type#method`. A trailing `()` is dropped.
    pub fn parse(text: &'a str) -> Self {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (mut rest, mut qualifiers) = (text.trim(), Vec::new());
        // An operator's name may hold any of the separators.
        while !rest
            .strip_prefix("operator")
            .is_some_and(|after| after.starts_with(|c| !is_word(c) && c != '.'))
        {
            let found = [".", "::", "->", "\\", "#"]
                .into_iter()
                .filter_map(|separator| {
                    let (before, after) = rest.split_once(separator)?;
                    (!after.is_empty() && (separator != "#" || before.ends_with(is_word)))
                        .then_some((before, after))
                });
            let Some((before, after)) = found.min_by_key(|(before, _)| before.len()) else {
                rest = rest
                    .strip_suffix("()")
                    .filter(|name| !name.is_empty())
                    .unwrap_or(rest);
                break;
            };
            qualifiers.extend(before.split('<').next().filter(|qualifier| {
                !matches!(*qualifier, "" | "crate" | "self" | "super" | "this")
            }));
            rest = after;
        }
        Self {
            qualifiers,
            name: rest,
        }
    }

    /// Whether the qualifiers are the innermost of these containers.
    pub fn fits_exactly(&self, containers: &[&str]) -> bool {
        containers.ends_with(&self.qualifiers)
    }

    /// Whether the qualifiers come, in their order, among the file's folders, its name and the containers.
    /// That is how a module or a package narrows a name.
    pub fn fits_loosely(&self, path: &str, containers: &[&str]) -> bool {
        let mut around = path.split(['/', '.']).chain(containers.iter().copied());
        self.qualifiers.iter().all(|qualifier| {
            around.any(|name| name.replace('-', "_") == qualifier.replace('-', "_"))
        })
    }
}

/// A name without its case and underscores, so that `readFile` and `READ_FILE` are the same.
pub fn folded(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|byte| *byte != b'_')
        .map(|byte| byte.to_ascii_lowercase())
}

/// By how many edits a folded name of this length may differ from one that is suggested for it.
pub fn max_edits(length: usize) -> usize {
    (length / 3).min(2)
}
