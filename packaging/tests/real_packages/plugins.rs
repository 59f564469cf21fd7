//! Small plugins, as another project would package them.

use std::path::{Path, PathBuf};

use tenon_test_support::Cc;

/// A plugin's name, and the rest of its manifest.
pub type Plugin = (&'static str, &'static str);

pub const FITS: Plugin = ("fits", r#"1.0, 1.0, TENON_FORMATS("ptx")"#);
pub const NEWER: Plugin = ("newer", r#"1.99, 1.99, TENON_FORMATS("ptx")"#);
pub const NEEDY: Plugin = ("needy", r#"1.0, 1.0, TENON_FORMATS("ptx") TENON_NEEDS("absent/1")"#);

/// Builds one in `folder`. It aborts whatever loads it, which packaging must never do.
pub fn build((name, manifest): Plugin, folder: &Path) -> PathBuf {
    let source = format!(
        r#"#include <stdlib.h>
        #include <tenon/plugin.h>
        TENON_MANIFEST("{name}", "1.0.0", {manifest});
        __attribute__((constructor)) static void loaded(void) {{ abort(); }}
        tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {{
            (void)host, (void)plugin;
            abort();
        }}"#
    );
    let cc = Cc::c().source(folder.join(name).with_extension("c"), &source);
    cc.shared(folder.join(format!("libtenon_{name}.so")))
}
