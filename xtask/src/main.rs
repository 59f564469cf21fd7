//! Generates the files that Tenon commits.

mod bind;
mod describe;
mod plugin_abi;
mod plugin_header;
mod text;

use std::fs;

use anyhow::Result;

fn main() -> Result<()> {
    let plugin = plugin_abi::PluginAbi::read()?;
    let minors = [plugin.snapshot()?];
    let files = [
        ("headers/tenon/plugin.h", plugin_header::header(&plugin, &minors)?),
        ("abi/src/layouts.rs", plugin_header::layouts(&minors)?),
    ];
    for (path, contents) in files {
        fs::write(text::root().join(path), contents)?;
    }
    Ok(())
}
