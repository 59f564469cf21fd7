//! What the two faces answer alike.

use std::ffi::CStr;

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Driver, Function, Handle, Hardware, Work};

use crate::pointers::{Out, Text, TextOut};

/// Applies lines of settings, and writes the counts as text. It is not counted as a call.
pub fn control(
    driver: &'static Driver,
    current: u64,
    lines: Text,
    report: TextOut,
    capacity: i32,
) -> Code {
    let counts = lines.get().map(|lines| driver.control(&lines, current).to_string());
    counts.and_then(|counts| report.set(capacity, &counts)).err().unwrap_or(code::SUCCESS)
}

/// A code's name in a vendor's table.
pub fn name_of(names: &[(Code, &'static CStr)], code: Code) -> Option<&'static CStr> {
    names.iter().find(|&&(known, _)| known == code).map(|&(_, name)| name)
}

pub fn memory_info(sim: &Call, context: Handle, free: Out<u64>, total: Out<u64>) -> Result {
    free.set(sim.room(context)).and(total.set(Hardware::MEMORY))
}

pub fn set_limit(sim: &mut Call, context: Handle, which: i32, value: u64) -> Result {
    let (limit, most) = sim.limit(context, which)?;
    require(value <= most, code::INVALID_VALUE)?;
    *limit = value.next_multiple_of(16);
    Ok(())
}

/// One side of a two-dimensional copy: its address and its pitch.
pub type Side = (u64, u64);

/// Queues a copy for each row, or none. Each side must lie in one allocation, gaps and all.
pub fn copy_rows(
    sim: &mut Call,
    stream: Handle,
    [to, from]: [Side; 2],
    [width, height]: [u64; 2],
    work: impl Fn(u64, u64, u64) -> Work,
) -> Result {
    let row = |row| work(to.0 + row * to.1, from.0 + row * from.1, width);
    let span = |side: Side| (side.0, height.saturating_sub(1) * side.1 + width);
    sim.check_spans(&row(0), [to, from].map(span))?;
    (0..height).try_for_each(|index| sim.enqueue(stream, row(index)))
}

pub fn find_global(
    sim: &Call,
    module: Handle,
    name: Text,
    start: Out<u64>,
    size: Out<u64>,
) -> Result {
    let global = sim.find_global(module, &name.get()?)?;
    start.offer(global.start).and(size.offer(global.end - global.start))
}

/// The vendors number these alike. No simulated kernel has static shared, constant or local memory.
pub fn function_attribute(function: &Function, attribute: i32) -> Result<i32> {
    match attribute {
        0 => Ok(function.max_threads as i32),
        1..=3 => Ok(0),
        4 => Ok(32),
        8 => Ok(function.max_shared as i32),
        _ => Err(code::INVALID_VALUE),
    }
}

/// How many of a kernel's blocks fit on a multiprocessor.
pub fn resident_blocks(sim: &mut Call, function: Handle, threads: i32, shared: u64) -> Result<i32> {
    require(threads > 0, code::INVALID_VALUE)?;
    let &mut Function { context, max_threads, max_shared, .. } = sim.function(function)?;
    let fits = threads as u32 <= max_threads && shared <= max_shared.into();
    Ok(if fits {
        sim.hardware_of(context).resident_blocks(threads as u32, shared) as i32
    } else {
        0
    })
}

/// The smallest grid that fills the device, and its block size. A `limit` of 0 means none.
pub fn suggest(sim: &mut Call, function: Handle, shared: u64, limit: i32) -> Result<(i32, i32)> {
    require(limit >= 0, code::INVALID_VALUE)?;
    let &mut Function { context, max_threads, .. } = sim.function(function)?;
    let threads = if limit == 0 { max_threads as i32 } else { limit.min(max_threads as i32) };
    let blocks = resident_blocks(sim, function, threads, shared)?;
    Ok((blocks * sim.hardware_of(context).units as i32, if blocks == 0 { 0 } else { threads }))
}
