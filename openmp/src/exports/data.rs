//! `target data`, `target enter data`, `target exit data` and `target update`.

use std::ffi::c_char;

use tenon_openmp_mapping::{Construct, Dimension, Error, Fault, Item, MapType, Memory};

use crate::arguments::{Components, Items, run_mapper};
use crate::clang::{self, Ident, Lists, Mapper};
use crate::device::Device;
use crate::memory::Access;
use crate::ompt::{Kind, Scope};
use crate::report::Place;
use crate::{policy, select};

/// A `nowait` form is called from a task of libomp's whose dependences are met, so it does the
/// same, and leaves unread the empty lists of them that follow its other arguments.
macro_rules! export {
    ($kind:expr, $action:ident: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            place: Option<&Ident>,
            device: i64,
            count: u32,
            bases: *mut usize,
            begins: *const usize,
            sizes: *const usize,
            types: *const u64,
            names: *const *const c_char,
            mappers: *const Option<Mapper>,
        ) {
            let lists = Lists { bases, begins, sizes, types, names, mappers };
            // SAFETY: the compiler made the lists.
            unsafe { run($kind, Place(place), device, |data| $action(data, &lists, count as usize)) }
        }
    )*};
}

export!(Kind::EnterData, begin:
    __tgt_target_data_begin_mapper __tgt_target_data_begin_nowait_mapper);
export!(Kind::ExitData, end:
    __tgt_target_data_end_mapper __tgt_target_data_end_nowait_mapper);
export!(Kind::Update, update:
    __tgt_target_data_update_mapper __tgt_target_data_update_nowait_mapper);

#[unsafe(no_mangle)]
extern "C" fn __tgt_mapper_num_components(list: &Components<'_>) -> usize {
    list.count()
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_push_mapper_component(
    list: &mut Components<'_>,
    base: usize,
    begin: usize,
    size: usize,
    map: u64,
    name: *const c_char,
) {
    list.push(base, begin, size, map, name);
}

/// A device, as a data construct sees it.
struct Data<'a> {
    device: &'a Device,
    access: Access<'a>,
    shared: bool,
}

/// # Safety
/// As for [`Access::new`].
unsafe fn run(
    kind: Kind,
    place: Place<'_>,
    device: i64,
    action: impl FnOnce(&Data<'_>) -> Result<(), Error>,
) {
    let Some(device) = select::for_construct(device, place) else { return };
    let scope = Scope::construct(kind, device.number);
    // SAFETY: the caller's promise.
    let access = unsafe { Access::new(device, scope.as_deref()) };
    if let Err(error) = action(&Data { device, access, shared: policy::memory_is_shared() }) {
        place.mapping_failed(device.number, error);
    }
}

/// # Safety
/// The lists have `count` elements, as the compiler made them. So too for `end` and `update`.
unsafe fn begin(data: &Data<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let mut items = Items::new();
    // SAFETY: the caller's promise.
    unsafe { lists.expand(count, &mut items) }?;
    let mut construct = Construct::new(&data.device.table, &data.access, data.shared);
    construct.enter(&mut items)?;

    // SAFETY: the caller's promise.
    let types = unsafe { clang::array(lists.types, count) };
    let slots = (0..count).filter(|&index| MapType(types[index]).has(MapType::RETURNED));
    for (index, item) in slots.zip(items.iter().filter(|item| item.map.has(MapType::RETURNED))) {
        let base = match item.translated {
            Some(base) => base as usize,
            None if item.map.has(MapType::NULL_IF_ABSENT) => 0,
            None => construct.host_base(item),
        };
        // SAFETY: the program reads the result from this place in its list.
        unsafe { lists.bases.add(index).write(base) };
    }
    Ok(())
}

unsafe fn end(data: &Data<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let mut items = Items::new();
    // SAFETY: the caller's promise.
    unsafe { lists.expand(count, &mut items) }?;
    Construct::new(&data.device.table, &data.access, data.shared).exit(&items)
}

unsafe fn update(data: &Data<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let update = |item: &Item| data.device.table.update(&data.access, item, data.shared);
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            let item = lists.item(index)?;
            if item.map.has(MapType::STRIDED) {
                update_strided(data, lists, count, index)?;
            } else if let Some(mapper) = lists.mapper(index) {
                let mut components = Items::new();
                run_mapper(mapper, item, &mut components)?;
                components.iter().try_for_each(update)?;
            } else {
                update(&item)?;
            }
        }
    }
    Ok(())
}

/// In place of its start, a strided item has the address of its dimensions.
unsafe fn update_strided(
    data: &Data<'_>,
    lists: &Lists,
    count: usize,
    index: usize,
) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    let (item, mapper, types) =
        unsafe { (lists.item(index)?, lists.mapper(index), clang::array(lists.types, count)) };
    let refuse = |what: &str| {
        Item { begin: item.base, size: 0, ..item }.error(Fault::Unsupported(what.into()))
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
    // SAFETY: that many were just read.
    let dimensions = unsafe { clang::array(first, number) };

    let is_sibling = |map: &&u64| MapType(**map).parent() == item.map.parent();
    let begin = match parent {
        _ if item.map.has(MapType::POINTER_AND_OBJECT) => {
            Dimension::first_element(data.access.read_pointer(item.base), dimensions)
        }
        None => Dimension::first_element(item.base, dimensions),
        // A member's base is its struct's, and nothing says where in that its array lies. But the
        // item that spans the struct's members begins at the first element, if there is no other.
        Some(parent) if types.iter().filter(is_sibling).count() == 1 => parent.begin,
        Some(_) => return Err(refuse("a strided member beside others of its struct")),
    };
    let (table, section) = (&data.device.table, Item { begin, ..item });
    let update = |item: &Item| table.update(&data.access, item, data.shared);
    table.for_each_run(&section, dimensions, |run| match mapper {
        None => update(run),
        Some(mapper) => {
            let mut components = Items::new();
            // SAFETY: a run is an array of the mapper's type.
            unsafe { run_mapper(mapper, *run, &mut components) }?;
            components.iter().try_for_each(update)
        }
    })
}
