//! Generates the files that Tenon commits.

fn main() {}
