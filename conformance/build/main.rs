//! Builds the kit's kernels for the CPU plugin, and lists the GPU images to embed.

mod gpu_images;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gpu_images::{PARTS, SWITCH, image};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Fallible {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed={SWITCH}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let kernels = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("kernels");

    let cpu = out.join("cpu");
    build_for_cpu(&kernels, &cpu)?;
    let mut targets = vec![cpu];
    let switch = env::var_os(SWITCH);
    if let Some(folder) = gpu_images::folder(switch.as_deref(), &kernels.join("images"))? {
        println!("cargo::rerun-if-changed={}", folder.display());
        targets.extend(gpu_images::targets(&folder)?);
    }

    let mut list = String::from("&[\n");
    for folder in &targets {
        let target = folder.file_name().unwrap_or_default();
        writeln!(list, "ImageSet {{ target: {target:?}, images: [")?;
        for part in PARTS {
            writeln!(list, "&Aligned(*include_bytes!({:?})).0,", image(folder, part)?)?;
        }
        list.push_str("] },\n");
    }
    Ok(fs::write(out.join("images.rs"), list + "]")?)
}

fn build_for_cpu(kernels: &Path, folder: &Path) -> Fallible {
    fs::create_dir_all(folder)?;
    let compiler =
        cc::Build::new().opt_level(2).debug(false).include(kernels).try_get_compiler()?;
    let plain = PARTS.map(|part| (part, part, None));
    let others =
        [("nodelete", "second", Some("-Wl,-z,nodelete")), ("functions", "functions", None)];
    for (name, part, option) in plain.into_iter().chain(others) {
        let mut command = compiler.to_command();
        command.args(["-shared", "-s"]).args(option).arg(kernels.join(part).with_extension("c"));
        command.arg("-o").arg(folder.join(name).with_extension("so"));
        if !command.status().map_err(|error| format!("{command:?}: {error}"))?.success() {
            return Err(format!("{command:?} failed").into());
        }
    }
    Ok(())
}
