//! `target data`, `target enter data`, `target exit data` and `target update`.

use std::ffi::c_char;

use tenon_openmp_mapping::{Construct, Error, Item, MapType, Memory};

use crate::arguments::{Components, Items, run_mapper};
use crate::clang::{self, Ident, Lists, Mapper};
use crate::memory::Access;
use crate::ompt::{Kind, Scope};
use crate::source::Place;
use crate::{fork, select, strided};

/// A `nowait` form is called from a task of libomp's whose dependences are met, so it does the
/// same, and leaves unread the empty lists of them that follow its other arguments. The forms
/// without a place, names and mappers are from clang 11 and earlier.
macro_rules! export {
    ($kind:expr, $action:ident: $($name:ident)*; $($old_name:ident)*) => {$(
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
            unsafe { run($kind, Place(place), device, &lists, count as usize, $action) }
        })* $(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $old_name(
            device: i64,
            count: u32,
            bases: *mut usize,
            begins: *const usize,
            sizes: *const usize,
            types: *const u64,
        ) {
            let lists = Lists::plain(bases, begins, sizes, types);
            // SAFETY: the compiler made the lists.
            unsafe { run($kind, Place(None), device, &lists, count as usize, $action) }
        }
    )*};
}

export!(Kind::EnterData, begin:
    __tgt_target_data_begin_mapper __tgt_target_data_begin_nowait_mapper;
    __tgt_target_data_begin __tgt_target_data_begin_nowait);
export!(Kind::ExitData, end:
    __tgt_target_data_end_mapper __tgt_target_data_end_nowait_mapper;
    __tgt_target_data_end __tgt_target_data_end_nowait);
export!(Kind::Update, update:
    __tgt_target_data_update_mapper __tgt_target_data_update_nowait_mapper;
    __tgt_target_data_update __tgt_target_data_update_nowait);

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

type Action = unsafe fn(&Access<'_>, &Lists, usize) -> Result<(), Error>;

/// # Safety
/// The lists have `count` elements, as the compiler made them. So too for the functions below.
unsafe fn run(
    kind: Kind,
    place: Place<'_>,
    device: i64,
    lists: &Lists,
    count: usize,
    action: Action,
) {
    let Some(device) = select::for_construct(device, place) else { return };
    let scope = Scope::construct(kind, device.number);
    let _busy = fork::busy();
    // SAFETY: the caller's promise.
    unsafe {
        let mut access = Access::blocking(device, scope.as_deref());
        access.begin_construct(kind, place, false);
        let Err(error) = action(&access, lists, count) else { return };
        // Storage that went with its device needs no releasing, as by a static destructor.
        let copies = |&bits: &u64| MapType(bits).has(MapType::TO | MapType::FROM);
        if device.gone().is_none() || clang::array(lists.types, count).iter().any(copies) {
            access.construct_failed(error);
        }
    }
}

unsafe fn begin(access: &Access<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let mut items = Items::new();
    // SAFETY: the caller's promise.
    unsafe { lists.expand(count, &mut items) }?;
    access.tell_of_items(&items);
    let mut construct = Construct::new(&access.device.table, access, access.device.shares_memory());
    construct.enter(&mut items)?;
    construct.finish()?;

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

unsafe fn end(access: &Access<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let mut items = Items::new();
    // SAFETY: the caller's promise.
    unsafe { lists.expand(count, &mut items) }?;
    access.tell_of_items(&items);
    Construct::new(&access.device.table, access, access.device.shares_memory()).exit(&items)
}

unsafe fn update(access: &Access<'_>, lists: &Lists, count: usize) -> Result<(), Error> {
    let device = access.device;
    let copy = |item: &Item| device.table.update(access, item, device.shares_memory());
    for index in 0..count {
        // SAFETY: the caller's promise.
        let (item, mapper) = unsafe { (lists.item(index)?, lists.mapper(index)) };
        access.tell_of_items(&[item]);
        let update_run = |run: &Item| {
            let Some(mapper) = mapper else { return copy(run) };
            let mut components = Items::new();
            // SAFETY: a run is an array of the mapper's type.
            unsafe { run_mapper(mapper, *run, &mut components) }?;
            components.iter().try_for_each(copy)
        };
        strided::warn_if_misdescribed(access, &item);
        if item.map.has(MapType::STRIDED) {
            // SAFETY: the caller's promise.
            unsafe { strided::for_each_run(access, lists, count, &item, update_run) }?;
        } else {
            update_run(&item)?;
        }
    }
    access.finish().map_err(|fault| Item::default().error(fault))
}
