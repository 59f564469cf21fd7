//! What happens to the whole process: exit, fork, and the dynamic loader.

pub mod exit;
pub mod fork;
pub mod history;
pub mod stack;
