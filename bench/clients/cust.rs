//! `cust CASE cuda IMAGE`: the driver's calls made directly through cust, with no runtime between.

use std::error::Error;
use std::time::Instant;

use cust::module::Module;
use cust::stream::{Stream, StreamFlags};

const RUNS: u32 = 10_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    let image = std::env::args().nth(3).ok_or("usage: cust launch cuda IMAGE")?;
    let _context = cust::quick_init()?;
    let module = Module::from_cubin(std::fs::read(image)?, &[])?;
    let (kernel, stream) =
        (module.get_function("empty")?, Stream::new(StreamFlags::NON_BLOCKING, None)?);

    let start = Instant::now();
    for _ in 0..RUNS {
        // SAFETY: the kernel takes nothing and does nothing.
        unsafe { stream.launch(&kernel, 1, 1, 0, &[]) }?;
        stream.synchronize()?;
    }
    println!("{}", start.elapsed().as_nanos() as f64 / f64::from(RUNS));
    Ok(())
}
