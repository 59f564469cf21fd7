//! Declares a vendor's API once, for calling it and for checking it against the vendor's header.

/// One of a driver's opaque handles.
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub *mut std::ffi::c_void);

// SAFETY: any thread may use a driver's handles, and a plugin never dereferences them.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// What a vendor's function returned, with its name for the message.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Returned<T> {
    /// The function's symbol.
    pub function: &'static str,
    /// Its result.
    pub value: T,
}

/// Declares a vendor's types, structs, constants and functions under their C names.
///
/// It makes a table `Api` with a method for each function; that of an optional function gives
/// `None` where the library lacks it. With the calling crate's feature `linked`, the required
/// functions are those of the module named by `linked`. Only their addresses are taken, so a result
/// is never read as one of that module's enums.
///
/// It also lists everything in `DECLARATIONS`, for [`header::assertions`](crate::header::assertions).
/// A constant that the header does not have by name gives the C expression that it stands for.
#[macro_export]
macro_rules! vendor_api {
    (
        linked = $linked:path;
        types { $($(#[$type_doc:meta])* $alias:ident = $aliased:ty;)* }
        structs { $($record:ident { $($field:ident: $field_type:ty,)* })* }
        constants { $($constant:ident: $kind:ty = $value:expr $(=> $c_value:literal)?;)* }
        required { $(fn $needed:ident($($arg:ident: $arg_type:ty),* $(,)?) -> $result:ty;)* }
        optional { $(fn $extra:ident($($opt:ident: $opt_type:ty),* $(,)?) -> $opt_result:ty;)* }
    ) => {
        $($(#[$type_doc])* pub type $alias = $aliased;)*
        $(
            #[repr(C)]
            pub struct $record { $(pub $field: $field_type,)* }
        )*
        $(pub const $constant: $kind = $value;)*

        /// The vendor's functions. Each method is as unsafe as the function that it calls.
        #[derive(Clone, Copy, Debug)]
        pub struct Api {
            $($needed: unsafe extern "C" fn($($arg_type),*) -> $result,)*
            $($extra: Option<unsafe extern "C" fn($($opt_type),*) -> $opt_result>,)*
        }

        #[allow(clippy::too_many_arguments, reason = "the signatures are the vendor's")]
        impl Api {
            /// Fills the table. A required function that is missing gives `BAD_DRIVER`.
            ///
            /// # Safety
            ///
            /// The library's functions have the signatures declared here.
            pub unsafe fn bind(library: &$crate::Library) -> ::tenon_sdk::Result<Self> {
                #[cfg(feature = "linked")]
                use $linked as linked;
                // SAFETY: the caller vouches for the signatures.
                unsafe {
                    Ok(Self {
                        $(
                            #[cfg(not(feature = "linked"))]
                            $needed: library.required(stringify!($needed))?,
                            #[cfg(feature = "linked")]
                            $needed: ::std::mem::transmute::<
                                *const (),
                                unsafe extern "C" fn($($arg_type),*) -> $result,
                            >(linked::$needed as *const ()),
                        )*
                        $($extra: library.optional(stringify!($extra)),)*
                    })
                }
            }

            /// Whether the library has the optional function of this name.
            #[allow(dead_code, reason = "a plugin may have no need to ask beforehand")]
            pub fn has(&self, function: &str) -> bool {
                [$((stringify!($extra), self.$extra.is_some())),*].contains(&(function, true))
            }

            $(
                #[inline]
                pub unsafe fn $needed(&self, $($arg: $arg_type),*) -> $crate::Returned<$result> {
                    // SAFETY: the caller keeps the function's contract.
                    let value = unsafe { (self.$needed)($($arg),*) };
                    $crate::Returned { function: stringify!($needed), value }
                }
            )*
            $(
                #[inline]
                pub unsafe fn $extra(
                    &self,
                    $($opt: $opt_type),*
                ) -> Option<$crate::Returned<$opt_result>> {
                    // SAFETY: the caller keeps the function's contract.
                    let value = unsafe { self.$extra?($($opt),*) };
                    Some($crate::Returned { function: stringify!($extra), value })
                }
            )*
        }

        #[allow(dead_code, reason = "read by the test against the vendor's header")]
        pub const DECLARATIONS: &[$crate::header::Declaration] = {
            use $crate::header::Declaration::{Constant, Function, Type};
            &[
                $(Type {
                    name: stringify!($alias),
                    rust: stringify!($aliased),
                    size: size_of::<$alias>(),
                },)*
                $(
                    Type { name: stringify!($record), rust: "[u8]", size: size_of::<$record>() },
                    $($crate::header::Declaration::Field {
                        name: stringify!($record),
                        field: stringify!($field),
                        rust: stringify!($field_type),
                        offset: ::std::mem::offset_of!($record, $field),
                    },)*
                )*
                $(Constant {
                    name: stringify!($constant),
                    expression: [$($c_value,)? stringify!($constant)][0],
                    value: $constant as i64,
                },)*
                $(Function {
                    name: stringify!($needed),
                    params: &[$(stringify!($arg_type)),*],
                    result: stringify!($result),
                },)*
                $(Function {
                    name: stringify!($extra),
                    params: &[$(stringify!($opt_type)),*],
                    result: stringify!($opt_result),
                },)*
            ]
        };
    };
}
