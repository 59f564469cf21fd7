//! Starting and stopping. Each `olInit` is also one of the runtime's inits.

use tenon_capi_client as tenon;

use crate::error::Result;
use crate::session::{Session, refuse_host_function};

/// The minor version of Tenon's C API that this library calls.
const TARGET_MINOR: u16 = 2;

pub fn init() -> Result<()> {
    refuse_host_function()?;
    tenon::init(TARGET_MINOR)?;
    Session::join();
    Ok(())
}

pub unsafe fn shut_down() -> Result<()> {
    refuse_host_function()?;
    let released = Session::leave()?;
    // SAFETY: it balances the `init` above.
    let shut_down = unsafe { tenon::shutdown() };
    released.and(shut_down.map_err(Into::into))
}
