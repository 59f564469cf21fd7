//! Registration, and explicit init and deinit.

use crate::clang::Descriptor;
use crate::library::Purpose;
use crate::policy::{self, Offload};
use crate::{discovery, fork, registry};

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_register_lib(descriptor: &Descriptor) {
    // SAFETY: the compiler made the descriptor.
    unsafe { registry::register(descriptor) }
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_unregister_lib(descriptor: *const Descriptor) {
    registry::unregister(descriptor);
}

/// Clang 16 to 18 call this for each file. Later ones put an entry in the table.
#[unsafe(no_mangle)]
extern "C" fn __tgt_register_requires(clauses: u64) {
    policy::require(clauses);
}

/// Keeps the data environments until the matching deinit, as a registered library does.
#[unsafe(no_mangle)]
extern "C" fn __tgt_rtl_init() {
    registry::init();
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_rtl_deinit() {
    registry::deinit();
}

/// Starts every plugin, whatever images there are, and does what each device's first use would do.
#[unsafe(no_mangle)]
extern "C" fn __tgt_init_all_rtls() {
    if policy::offload() == Offload::Disabled || fork::is_torn() {
        return;
    }
    let _busy = fork::busy();
    registry::connect();
    // Those that take the images come first.
    registry::devices();
    discovery::add_every_device();
    registry::devices().iter().for_each(|device| registry::prepare(device, Purpose::Routine));
}
