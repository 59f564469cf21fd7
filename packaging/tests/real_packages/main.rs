//! Builds the Debian packages once, installs them in a scratch root, and uses them from there.

mod debian;
mod installed;
mod plugins;
mod root;
mod rpm;
