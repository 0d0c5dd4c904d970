//! Works out which symbols a change has added, removed, renamed, moved or edited.
//!
//! An old and a new symbol are *paired* if they are two versions of one thing. The surest rule runs
//! first, and each later rule sees only the symbols that are still unpaired.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changed_files::{ChangedFile, FileVersion};
use super::symbol_version::{Edit, SymbolVersion};

/// The share of their words that two symbols of different names or owners must have in common.
const MIN_SIMILARITY: f64 = 0.6;
/// A symbol with fewer words, such as `int size;`, resembles many others by chance.
const MIN_WORDS_TO_COMPARE: usize = 6;
/// The most pairs whose words are compared, in one group of symbols.
const MAX_COMPARISONS: usize = 40_000;

/// At least one of `old` and `new` is set.
pub struct SymbolChange<'a> {
    pub old: Option<SymbolVersion<'a>>,
    pub new: Option<SymbolVersion<'a>>,
    pub kind: SymbolChangeKind,
    /// `Nothing` for a symbol that was added or removed.
    pub edit: Edit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SymbolChangeKind {
    Added,
    Removed,
    Renamed,
    /// It is in another file, or has another owner.
    Moved,
    /// It has another place among its siblings.
    Reordered,
    Edited,
}

type SymbolId<'a> = (&'a str, usize);
type Pair<'a> = (SymbolVersion<'a>, SymbolVersion<'a>);

struct Pairing<'a> {
    unpaired_old: Vec<SymbolVersion<'a>>,
    unpaired_new: Vec<SymbolVersion<'a>>,
    pairs: Vec<Pair<'a>>,
}

/// Returns the changes. A symbol that was added, removed or moved along with its parent is left out.
pub fn find(files: &[ChangedFile]) -> Vec<SymbolChange<'_>> {
    let mut pairing = Pairing {
        unpaired_old: all_symbols(files.iter().filter_map(|file| file.old.as_ref())),
        unpaired_new: all_symbols(files.iter().filter_map(|file| file.new.as_ref())),
        pairs: Vec::new(),
    };
    // Overloads share a name, so their code and their signatures are tried before their order.
    pairing.pair_equal(|version| (version.path(), identity(version), version.own_code()));
    pairing.pair_equal(|version| (version.path(), identity(version), version.signature()));
    pairing.pair_equal(|version| (version.path(), identity(version)));
    pairing.pair_equal(|version| (identity(version), version.own_code()));
    pairing.pair_similar(|version| (version.name(), sort_of(version)));
    let merged = pairing.take_merged();
    pairing.pair_similar(|version| (path_if_kept(version), sort_of(version)));
    pairing.pair_renamed_in_place();
    pairing.unpaired_old.extend(merged);
    pairing.into_changes()
}

fn all_symbols<'a>(files: impl Iterator<Item = &'a FileVersion>) -> Vec<SymbolVersion<'a>> {
    let mut versions = Vec::new();
    for file in files {
        for position in 0..file.symbols.len() {
            versions.push(SymbolVersion { file, position });
        }
    }
    versions
}

/// Returns what a symbol keeps through any edit. A function that becomes a method keeps it too.
fn sort_of(version: SymbolVersion) -> [bool; 4] {
    let symbol = version.symbol();
    let kind = symbol.kind;
    [
        symbol.is_declaration,
        kind.is_callable(),
        kind.is_data(),
        kind.defines_name(),
    ]
}

fn identity(version: SymbolVersion) -> (String, [bool; 4]) {
    (version.full_name(), sort_of(version))
}

/// Returns `None` for a file that was added or deleted, since one such file may have become another.
fn path_if_kept(version: SymbolVersion<'_>) -> Option<&str> {
    if version.file.has_other_side {
        return Some(version.path());
    }
    None
}

impl<'a> Pairing<'a> {
    /// Removes and returns the unpaired old symbols that have the name of one that has moved. When
    /// several copies are merged into one, the others resemble it, and must not pass for renamed.
    fn take_merged(&mut self) -> Vec<SymbolVersion<'a>> {
        let mut moved_names = FxHashSet::default();
        for (old, new) in &self.pairs {
            if old.path() != new.path() || old.container_names() != new.container_names() {
                moved_names.insert(old.name());
            }
        }
        self.unpaired_old
            .extract_if(.., |old| moved_names.contains(old.name()))
            .collect()
    }

    /// Calls `pair_group` for the unpaired old and new symbols of each key, and records its pairs.
    fn pair_by_key<Key: Ord>(
        &mut self,
        key_of: impl Fn(SymbolVersion<'a>) -> Key,
        pair_group: impl Fn(&[SymbolVersion<'a>], &[SymbolVersion<'a>]) -> Vec<Pair<'a>>,
    ) {
        let mut groups: BTreeMap<Key, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for &old in &self.unpaired_old {
            groups.entry(key_of(old)).or_default().0.push(old);
        }
        for &new in &self.unpaired_new {
            groups.entry(key_of(new)).or_default().1.push(new);
        }

        let mut paired_old = FxHashSet::default();
        let mut paired_new = FxHashSet::default();
        for (old_group, new_group) in groups.values() {
            for (old, new) in pair_group(old_group, new_group) {
                paired_old.insert(old.id());
                paired_new.insert(new.id());
                self.pairs.push((old, new));
            }
        }
        self.unpaired_old
            .retain(|old| !paired_old.contains(&old.id()));
        self.unpaired_new
            .retain(|new| !paired_new.contains(&new.id()));
    }

    /// Pairs the symbols that have the same key, in their order.
    fn pair_equal<Key: Ord>(&mut self, key_of: impl Fn(SymbolVersion<'a>) -> Key) {
        self.pair_by_key(key_of, |old_group, new_group| {
            let new_group = new_group.iter().copied();
            old_group.iter().copied().zip(new_group).collect()
        });
    }

    /// Pairs the symbols that have the same key and much the same words.
    fn pair_similar<Key: Ord>(&mut self, key_of: impl Fn(SymbolVersion<'a>) -> Key) {
        self.pair_by_key(key_of, most_similar_pairs);
    }

    /// Pairs a small symbol, such as a field, with one that has its code and its place under
    /// another name.
    fn pair_renamed_in_place(&mut self) {
        self.pair_by_key(
            |version| {
                let owners = version.container_names();
                (
                    version.path(),
                    owners,
                    sort_of(version),
                    previous_sibling_name(version),
                )
            },
            |old_group, new_group| match (old_group, new_group) {
                ([old], [new]) if old.edit_to(*new) <= Edit::Comments => vec![(*old, *new)],
                _ => Vec::new(),
            },
        );
    }

    fn into_changes(self) -> Vec<SymbolChange<'a>> {
        let mut changes = Vec::new();
        for old in outermost(&self.unpaired_old) {
            changes.push(SymbolChange {
                old: Some(old),
                new: None,
                kind: SymbolChangeKind::Removed,
                edit: Edit::Nothing,
            });
        }
        for new in outermost(&self.unpaired_new) {
            changes.push(SymbolChange {
                old: None,
                new: Some(new),
                kind: SymbolChangeKind::Added,
                edit: Edit::Nothing,
            });
        }

        let new_ids_by_old_id: FxHashMap<SymbolId, SymbolId> = self
            .pairs
            .iter()
            .map(|(old, new)| (old.id(), new.id()))
            .collect();
        let reordered = find_reordered(&self.pairs);
        for &(old, new) in &self.pairs {
            let edit = old.edit_to(new);
            let kind = if old.is_block() {
                SymbolChangeKind::Edited
            } else if old.name() != new.name() {
                SymbolChangeKind::Renamed
            } else if has_moved(old, new, &new_ids_by_old_id) {
                SymbolChangeKind::Moved
            } else if reordered.contains(&new.id()) {
                SymbolChangeKind::Reordered
            } else {
                SymbolChangeKind::Edited
            };
            if kind != SymbolChangeKind::Edited || edit != Edit::Nothing {
                let old = Some(old);
                let new = Some(new);
                changes.push(SymbolChange {
                    old,
                    new,
                    kind,
                    edit,
                });
            }
        }
        changes
    }
}

/// Pairs each old symbol with the new one that is most like it, the closest pairs first.
fn most_similar_pairs<'a>(
    old_group: &[SymbolVersion<'a>],
    new_group: &[SymbolVersion<'a>],
) -> Vec<Pair<'a>> {
    if !(1..=MAX_COMPARISONS).contains(&old_group.len().saturating_mul(new_group.len())) {
        return Vec::new();
    }
    let new_counts: Vec<_> = new_group.iter().map(|new| new.word_counts()).collect();
    let mut candidates = Vec::new();
    for &old in old_group {
        let old_counts = old.word_counts();
        for (&new, new_counts) in new_group.iter().zip(&new_counts) {
            let has_enough_words = old_counts.total >= MIN_WORDS_TO_COMPARE;
            let similarity = old_counts.similarity(new_counts);
            if similarity >= MIN_SIMILARITY && (has_enough_words || old.name() == new.name()) {
                candidates.push((similarity, old, new));
            }
        }
    }
    candidates.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));

    let mut pairs: Vec<Pair> = Vec::new();
    for (_, old, new) in candidates {
        let is_taken = |pair: &Pair| pair.0.id() == old.id() || pair.1.id() == new.id();
        if !pairs.iter().any(is_taken) {
            pairs.push((old, new));
        }
    }
    pairs
}

fn previous_sibling_name(version: SymbolVersion<'_>) -> Option<&str> {
    let parent = version.symbol().parent;
    let earlier = &version.file.symbols[..version.position];
    let sibling = earlier.iter().rfind(|symbol| symbol.parent == parent)?;
    Some(&sibling.name)
}

/// Returns the `versions` whose parent is not among them. A block stands for nothing but its children.
fn outermost<'a>(versions: &[SymbolVersion<'a>]) -> Vec<SymbolVersion<'a>> {
    let mut named = versions.to_vec();
    named.retain(|version| !version.is_block());
    let ids: FxHashSet<SymbolId> = named.iter().map(|version| version.id()).collect();
    named.retain(|version| {
        version
            .parent()
            .is_none_or(|parent| !ids.contains(&parent.id()))
    });
    named
}

/// A symbol that stays in its parent has not moved, even if that parent has.
fn has_moved(
    old: SymbolVersion,
    new: SymbolVersion,
    new_ids_by_old_id: &FxHashMap<SymbolId, SymbolId>,
) -> bool {
    if let (Some(old_parent), Some(new_parent)) = (old.parent(), new.parent())
        && !old_parent.is_block()
        && new_ids_by_old_id.get(&old_parent.id()) == Some(&new_parent.id())
    {
        return false;
    }
    old.path() != new.path() || old.container_names() != new.container_names()
}

/// Returns the new ids of the fewest symbols that must have changed places to give their siblings'
/// new order.
fn find_reordered<'a>(pairs: &[Pair<'a>]) -> FxHashSet<SymbolId<'a>> {
    let mut siblings: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
    for &(old, new) in pairs {
        let key = (
            old.path(),
            old.symbol().parent,
            new.path(),
            new.symbol().parent,
        );
        siblings.entry(key).or_default().push((old, new));
    }

    let mut reordered = FxHashSet::default();
    for group in siblings.values_mut() {
        group.sort_by_key(|(_, new)| new.position);
        let old_positions: Vec<usize> = group.iter().map(|(old, _)| old.position).collect();
        let is_in_order = longest_increasing_subsequence(&old_positions);
        for ((_, new), is_in_order) in group.iter().zip(is_in_order) {
            if !is_in_order {
                reordered.insert(new.id());
            }
        }
    }
    reordered
}

/// Returns, for each number, whether it belongs to one longest increasing subsequence.
fn longest_increasing_subsequence(numbers: &[usize]) -> Vec<bool> {
    // `last_by_length[n]` is the index at which the best subsequence of n + 1 numbers ends.
    let mut last_by_length: Vec<usize> = Vec::new();
    let mut predecessors = Vec::new();
    for (index, number) in numbers.iter().enumerate() {
        let length = last_by_length.partition_point(|&last| numbers[last] < *number);
        predecessors.push(last_by_length[..length].last().copied());
        if length == last_by_length.len() {
            last_by_length.push(index);
        } else {
            last_by_length[length] = index;
        }
    }

    let mut is_member = vec![false; numbers.len()];
    let mut next = last_by_length.last().copied();
    while let Some(index) = next {
        is_member[index] = true;
        next = predecessors[index];
    }
    is_member
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_number_that_has_changed_places_is_out_of_order() {
        let is_in_order = longest_increasing_subsequence(&[3, 0, 1, 2, 4]);
        assert_eq!(is_in_order, [false, true, true, true, true]);
        let is_in_order = longest_increasing_subsequence(&[1, 2, 3, 0]);
        assert_eq!(is_in_order, [true, true, true, false]);
    }
}
