//! `target update` of a section with gaps, which clang describes in part, and sometimes wrongly.

use smallvec::SmallVec;
use tenon_openmp_mapping::{Dimension, Error, Fault, Item, MapType, Memory};

use crate::clang::{self, Lists};
use crate::memory::Access;
use crate::report::warn;
use crate::source::Name;

/// Visits each contiguous run of a strided item. In place of its start, such an item has the address
/// of its dimensions.
///
/// # Safety
/// The lists have `count` elements, as the compiler made them, and the item is one of them.
pub unsafe fn for_each_run(
    access: &Access<'_>,
    lists: &Lists,
    count: usize,
    item: &Item,
    visit: impl FnMut(&Item) -> Result<(), Error>,
) -> Result<(), Error> {
    let refuse = |what: &str| {
        Item { begin: item.base, size: 0, ..*item }.error(Fault::Unsupported(what.into()))
    };
    let parent = item.map.parent().filter(|&parent| parent < count);
    // SAFETY: the caller's promise.
    let parent = parent.map(|parent| unsafe { lists.item(parent) }).transpose()?;
    let first = item.begin as *const Dimension;
    // SAFETY: reading stops at the last dimension. Before version 22, clang gives a member's
    // dimensions to its struct, and leaves the member an address on the stack, which is readable.
    let number = Dimension::number(item.size, |at| unsafe { first.add(at).read_volatile() })
        .filter(|_| parent.is_none_or(|parent| parent.begin != item.begin))
        .ok_or_else(|| {
            refuse(
                "a strided section of more than 16 dimensions, \
                 or of a struct's member from clang 19 or earlier",
            )
        })?;
    // SAFETY: that many were just read, and the caller promises the list.
    let (dimensions, types) =
        unsafe { (clang::array(first, number), clang::array(lists.types, count)) };

    let is_sibling = |map: &&u64| MapType(**map).parent() == item.map.parent();
    let indirect = item.map.has(MapType::POINTER_AND_OBJECT);
    let base = if indirect { access.read_pointer(item.base) } else { item.base };
    let begin = match parent.filter(|_| !indirect) {
        None => Dimension::first_element(base, dimensions),
        // A member's base is its struct's, and nothing says where in that its array lies. But the
        // item that spans the struct's members begins at the first element, if there is no other.
        Some(parent) if types.iter().filter(is_sibling).count() == 1 => parent.begin,
        Some(_) => return Err(refuse("a strided member beside others of its struct")),
    };
    let table = &access.device.table;
    if table.device_address(begin).is_none() && table.device_address(base).is_some() {
        complain(
            access,
            item,
            "by its lower bounds it starts outside what is present of its array",
        );
    }
    table.for_each_run(&Item { begin, ..*item }, dimensions, visit)
}

/// Holds what clang has passed for an item of an update against the item's text, if there is that.
#[inline]
pub fn warn_if_misdescribed(access: &Access<'_>, item: &Item) {
    // SAFETY: an item's name is null or one of the compiler's constants.
    let name = unsafe { clang::text(item.name as _) }.to_bytes();
    let expression = name.split(|&byte| byte == b';').nth(1).unwrap_or_default();
    if let Some(why) = fault_in(item.map, &last_brackets(expression)) {
        complain(access, item, why);
    }
}

#[cold]
fn complain(access: &Access<'_>, item: &Item, why: &str) {
    let (place, name) = (access.place, Name::of(item.name));
    warn(format_args!("{place}the update of {name} may copy the wrong elements: {why}"));
}

/// The text between a pair of brackets, split at its colons.
type Bracket<'a> = SmallVec<[&'a [u8]; 3]>;

fn fault_in(map: MapType, brackets: &[Bracket<'_>]) -> Option<&'static str> {
    let has_bound = |bracket: &Bracket<'_>| !matches!(bracket[0], b"" | b"0");
    let has_step =
        |bracket: &Bracket<'_>| bracket.get(2).is_some_and(|it| !matches!(*it, b"" | b"1"));
    let (_, outer) = brackets.split_last()?;
    if !map.has(MapType::STRIDED) {
        let lost = brackets.iter().any(|bracket| has_step(bracket) && bracket[1] != b"1");
        return lost.then_some("clang has not passed its step");
    }
    // The first element of a member is known from its struct's item.
    if map.has(MapType::MEMBER_OF) && !map.has(MapType::POINTER_AND_OBJECT) {
        return None;
    }
    let mut subscripts = outer.iter().take_while(|bracket| bracket.len() == 1);
    if !map.has(MapType::POINTER_AND_OBJECT) && subscripts.any(has_bound) {
        return Some("clang has not passed the subscript before its first section");
    }
    let ambiguous = outer.iter().any(|bracket| has_bound(bracket) && has_step(bracket));
    ambiguous
        .then_some("clang has not passed the size of a row, so its lower bound counts in steps")
}

/// The brackets with which an expression ends, outermost dimension first.
fn last_brackets(expression: &[u8]) -> SmallVec<[Bracket<'_>; 4]> {
    let (mut brackets, mut current) = (SmallVec::new(), Bracket::new());
    let (mut depth, mut conditionals, mut start) = (0_usize, 0, 0);
    for (at, &byte) in expression.iter().enumerate() {
        match (byte, depth) {
            (b'[', 0) => (depth, start) = (1, at + 1),
            (b'[' | b'(', _) => depth += 1,
            (b']', 1) => {
                current.push(expression[start..at].trim_ascii());
                brackets.push(std::mem::take(&mut current));
                depth = 0;
            }
            (b']' | b')', 2..) => depth -= 1,
            (b'?', 1) => conditionals += 1,
            (b':', 1) if is_in_scope_operator(expression, at) => {}
            (b':', 1) if conditionals > 0 => conditionals -= 1,
            (b':', 1) => {
                current.push(expression[start..at].trim_ascii());
                start = at + 1;
            }
            (_, 0) | (b')', _) => {
                depth = 0;
                current.clear();
                brackets.clear();
            }
            _ => {}
        }
    }
    brackets
}

/// Tells C++'s `a::b` from a section without a length, such as `0::2`.
fn is_in_scope_operator(text: &[u8], at: usize) -> bool {
    let joins_names = |first: usize| {
        matches!(text.get(first..first + 4), Some([before, b':', b':', after])
            if !b"[ ".contains(before) && !before.is_ascii_digit() && (after.is_ascii_alphabetic() || *after == b'_'))
    };
    [1, 2].into_iter().filter_map(|back| at.checked_sub(back)).any(joins_names)
}
