//! Turns clang's lists into items, with each mapper's components in place.

use std::ffi::c_char;

use smallvec::SmallVec;
use tenon_openmp_mapping::{Error, Item, MapType};

use crate::clang::{Lists, Mapper};

/// Clang 22 has two items for each section of a pointer, so this holds 16 of those in place.
pub type Items = SmallVec<[Item; 32]>;

/// What a mapper's code adds its components to.
#[derive(Debug)]
pub struct Components<'a> {
    items: &'a mut Items,
    /// The item that the mapper was called for.
    whole: Item,
    start: usize,
    failure: Option<Error>,
}

impl Components<'_> {
    pub fn count(&self) -> usize {
        self.items.len() - self.start
    }

    pub fn push(&mut self, base: usize, begin: usize, size: usize, map: u64, name: *const c_char) {
        let name = if name.is_null() { self.whole.name } else { name as usize };
        let mut item = Item { base, begin, size, name, ..Item::default() };
        match MapType::known(map) {
            Ok(map) => item.map = map.without(MapType::ARGUMENT | MapType::RETURNED),
            Err(fault) => self.failure = Some(item.error(fault)),
        }
        // The mapper's code combines `to` and `from` with the clause's, and leaves out the rest.
        item.map = item.map | self.whole.map & (MapType::ALWAYS | MapType::DELETE | MapType::HOLD);
        if !item.map.has(MapType::POINTER_AND_OBJECT) {
            item.map = item.map | self.whole.map & MapType::PRESENT;
        }
        self.items.push(item);
    }
}

impl Lists {
    /// # Safety
    /// The lists have more than `index` elements.
    #[inline]
    pub unsafe fn item(&self, index: usize) -> Result<Item, Error> {
        // SAFETY: the caller's promise.
        let (item, map) = unsafe {
            let name = if self.names.is_null() { 0 } else { *self.names.add(index) as usize };
            let (base, begin) = (*self.bases.add(index), *self.begins.add(index));
            let item = Item { base, begin, size: *self.sizes.add(index), name, ..Item::default() };
            (item, *self.types.add(index))
        };
        Ok(Item { map: MapType::known(map).map_err(|fault| item.error(fault))?, ..item })
    }

    /// # Safety
    /// The lists have more than `index` elements.
    #[inline]
    pub unsafe fn mapper(&self, index: usize) -> Option<Mapper> {
        // SAFETY: the caller's promise.
        if self.mappers.is_null() { None } else { unsafe { *self.mappers.add(index) } }
    }

    /// Appends every item. Those that are arguments or are returned keep their order.
    ///
    /// # Safety
    /// The lists have `count` elements, as the compiler made them.
    #[inline]
    pub unsafe fn expand(&self, count: usize, items: &mut Items) -> Result<(), Error> {
        // The latest item that is no member: its index, and its place in `items`.
        let mut holder = None;
        for index in 0..count {
            // SAFETY: the caller's promise.
            unsafe {
                let item = self.item(index)?;
                match (item.map.parent(), holder) {
                    (None, _) => holder = Some((index, items.len())),
                    (Some(parent), Some((latest, at))) if parent == latest => {
                        take_in(&mut items[at], &item);
                    }
                    _ => {}
                }
                match self.mapper(index).filter(|_| item.size != 0) {
                    None => items.push(item),
                    Some(mapper) => {
                        run_mapper(mapper, item, items)?;
                        let kept = MapType::ARGUMENT | MapType::RETURNED;
                        let map = item.map & (kept | MapType::POINTER_AND_OBJECT);
                        items.push(Item { map: map | MapType::TRANSLATE_ONLY, ..item });
                    }
                }
            }
        }
        Ok(())
    }
}

/// Widens the item that spans a struct's members to the end of one that starts within it. When the
/// last member is an array section, clang 16 ends the span at the section's first element.
#[inline]
fn take_in(span: &mut Item, member: &Item) {
    let offset = member.begin.wrapping_sub(span.begin);
    if offset < span.size
        && !span.map.has(MapType::TO | MapType::FROM)
        && !member.map.has(MapType::POINTER_AND_OBJECT | MapType::ATTACH)
    {
        span.size = span.size.max(offset.saturating_add(member.size));
    }
}

/// Appends the components of an item.
///
/// # Safety
/// The mapper is for the item's type, and the item's storage is readable.
pub unsafe fn run_mapper(mapper: Mapper, whole: Item, items: &mut Items) -> Result<(), Error> {
    whole.range()?;
    let mut list = Components { start: items.len(), items, whole, failure: None };
    let Item { base, begin, size, map, name, .. } = whole;
    // SAFETY: the caller's promise. The mapper only hands the list back to us.
    unsafe { mapper((&raw mut list).cast(), base, begin, size, map.0, name as _) };
    list.failure.map_or(Ok(()), Err)
}
