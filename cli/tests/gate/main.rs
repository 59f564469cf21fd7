//! The gate, discovery and policy, through the commands that show them.

mod bad_files;
mod deps;
mod devices;
mod fixture;
mod hazards;
mod inspect;
mod install;
mod notes;
mod output;
mod policy;
mod search;
mod versions;
