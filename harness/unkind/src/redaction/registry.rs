//! The secret strings that this process knows, and the search for them.
//!
//! The registry is global, so that any code can truncate text safely, and a value that one run has learnt is also
//! redacted in a run whose API is down.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, LazyLock},
};

use aho_corasick::AhoCorasick;
use parking_lot::Mutex;

/// Only this prefix of a string is indexed, so that a Secret of a megabyte does not make the automaton as large.
const MAX_PREFIX_BYTES: usize = 64;
/// An alphanumeric string shorter than this also occurs inside ordinary words and numbers.
const MIN_SUBSTRING_BYTES: usize = 6;

#[derive(Default)]
struct Registry {
    strings: BTreeSet<Arc<str>>,
    /// `None` if a string has been added since the last search.
    index: Option<Arc<SearchIndex>>,
}

struct SearchIndex {
    prefixes: AhoCorasick,
    /// The strings that start with each prefix, by its pattern ID.
    strings_by_prefix: Vec<Vec<Arc<str>>>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

pub(super) fn register_string(string: &str) {
    let mut registry = REGISTRY.lock();
    if registry.strings.insert(string.into()) {
        registry.index = None;
    }
}

fn get_index() -> Arc<SearchIndex> {
    let Registry { strings, index } = &mut *REGISTRY.lock();
    let build_index = || {
        let mut groups = BTreeMap::<&str, Vec<Arc<str>>>::new();
        for string in strings.iter() {
            groups.entry(&string[..string.floor_char_boundary(MAX_PREFIX_BYTES)]).or_default().push(string.clone());
        }
        let prefixes = AhoCorasick::new(groups.keys()).expect("the prefixes fit in memory");
        Arc::new(SearchIndex { prefixes, strings_by_prefix: groups.into_values().collect() })
    };
    index.get_or_insert_with(build_index).clone()
}

fn is_inside_word(text: &str, range: &Range<usize>) -> bool {
    let is_short_word = range.len() < MIN_SUBSTRING_BYTES && text[range.clone()].chars().all(char::is_alphanumeric);
    is_short_word
        && (text[..range.start].ends_with(char::is_alphanumeric)
            || text[range.end..].starts_with(char::is_alphanumeric))
}

/// Returns the byte range of each occurrence of a registered string. A long one counts as far as it matches.
pub(super) fn find_registered(text: &str) -> Vec<Range<usize>> {
    let (index, mut ranges) = (get_index(), Vec::<Range<usize>>::new());
    for prefix in index.prefixes.find_overlapping_iter(text) {
        // Comparing again inside a long match would take quadratic time on repetitive text.
        if ranges.last().is_some_and(|last| last.start < prefix.start() && prefix.end() < last.end) {
            continue;
        }
        let count_matching_bytes = |string: &Arc<str>| {
            string.bytes().zip(text[prefix.start()..].bytes()).take_while(|(left, right)| left == right).count()
        };
        let length = index.strings_by_prefix[prefix.pattern()].iter().map(count_matching_bytes).max();
        let range = prefix.start()..text.floor_char_boundary(prefix.start() + length.unwrap_or_default());
        if !is_inside_word(text, &range) {
            ranges.push(range);
        }
    }
    ranges
}
