//! Calls HIP as an application would.

use libloading::os::unix::Library;

/// Calls a function with up to four arguments, each an integer or an address.
pub fn call(name: &str, arguments: &[u64]) -> i32 {
    let mut padded = [0; 4];
    padded[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d] = padded;
    // SAFETY: the tests pass each function's own arguments. Each takes one register, and a function
    // ignores those that it does not declare.
    unsafe {
        let library = Library::new("libamdhip64.so.6").unwrap();
        let function = *library
            .get::<unsafe extern "C" fn(u64, u64, u64, u64) -> i32>(name.as_bytes())
            .unwrap();
        library.into_raw();
        function(a, b, c, d)
    }
}

/// Calls a function whose first parameter receives its result.
pub fn make(name: &str, arguments: &[u64]) -> Result<u64, i32> {
    let mut result = 0_u64;
    match call(name, &[&[&raw mut result as u64], arguments].concat()) {
        0 => Ok(result),
        code => Err(code),
    }
}
