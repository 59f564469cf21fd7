//! Writes the man pages and shell completions, for `make install`.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Exit};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The `share` folder of a prefix
    share: PathBuf,
}

pub fn run(Args { share }: Args) -> anyhow::Result<Exit> {
    let folder = |name| {
        let folder = share.join(name);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        anyhow::Ok(folder)
    };
    // The completion scripts would offer hidden subcommands too.
    let whole = Cli::command();
    let mut public = clap::Command::new("tenon")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_long_help(crate::REFERENCE)
        .subcommand_required(true)
        .subcommands(whole.get_subcommands().filter(|it| !it.is_hide_set()).cloned());

    clap_mangen::generate_to(public.clone(), folder("man/man1")?)?;
    for (shell, place, name) in [
        (Shell::Bash, "bash-completion/completions", "tenon"),
        (Shell::Fish, "fish/vendor_completions.d", "tenon.fish"),
        (Shell::Zsh, "zsh/site-functions", "_tenon"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut public, "tenon", &mut script);
        fs::write(folder(place)?.join(name), script)?;
    }
    Ok(Exit::Good)
}
