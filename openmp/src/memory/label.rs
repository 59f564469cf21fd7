//! The label by which a trace or a subscriber knows what an activity was for.

use std::cell::RefCell;
use std::ffi::CString;
use std::ptr;

use tenon_capi_sys as sys;

/// The calling thread's label, from when it is first set until this is dropped.
#[derive(Debug, Default)]
pub struct Label(RefCell<Option<CString>>);

/// Whether anyone would read a label.
#[inline]
pub fn is_read() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { sys::tenon_subscriber_count() != 0 }
}

impl Label {
    pub fn set(&self, text: String) {
        let text = CString::new(text).unwrap_or_default();
        // SAFETY: the text is kept until it is replaced or cleared.
        unsafe { sys::tenon_label_set(text.as_ptr()) };
        self.0.replace(Some(text));
    }
}

impl Drop for Label {
    #[inline]
    fn drop(&mut self) {
        if self.0.get_mut().is_some() {
            // SAFETY: null clears it.
            unsafe { sys::tenon_label_set(ptr::null()) };
        }
    }
}
