//! The functions that `libtenon.so.1` exports, with a file for each topic.
//!
//! A topic is a section of the header and of the reference, and a man page. Its title is the file's
//! first line, and the topics stand in the order of this list.

mod lifecycle;
pub use lifecycle::*;

mod device;
pub use device::*;

mod memory;
pub use memory::*;

mod copy;
pub use copy::*;

mod module;
pub use module::*;

mod stream;
pub use stream::*;

mod program;
pub use program::*;

mod tools;
pub use tools::*;
