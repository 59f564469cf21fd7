//! Builds the Debian packages once, installs them in a scratch root, and uses them from there.

mod debian;
mod embedding;
mod installed;
mod plugins;
mod relocation;
mod root;
mod rpm;
