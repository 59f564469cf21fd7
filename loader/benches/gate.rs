//! The gate's cost for each plugin: `cargo bench -p tenon-loader --bench gate`.

use std::fs;
use std::time::Instant;

use tenon_loader::{Gate, Host, Policy};
use tenon_test_support::Cc;

const SOURCE: &str = r#"
    #include <tenon/plugin.h>
    TENON_MANIFEST("name-0000", "1.0.0", 1.0, 1.0, TENON_FORMATS("ptx", "cubin", "fatbin"));
    const char bulk[65536] = {1};
    tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
        return (void)host, (void)plugin, TENON_FAILED;
    }"#;

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let built = Cc::c().source(scratch.path().join("a.c"), SOURCE).shared(scratch.path().join("a"));
    let mut bytes = fs::read(built).unwrap();
    let number = bytes.windows(6).position(|text| text == b"\"name-").unwrap() + 6;

    for count in [100, 1000] {
        let folder = [scratch.path().join(count.to_string())];
        fs::create_dir(&folder[0]).unwrap();
        for index in 0..count {
            bytes[number..number + 4].copy_from_slice(format!("{index:04}").as_bytes());
            fs::write(folder[0].join(format!("{index}.so")), &bytes).unwrap();
        }
        let run = |_| {
            let started = Instant::now();
            let gate = Gate { host: Host::current(), policy: Policy::default() };
            assert_eq!(gate.discover(&folder, &[]).accepted().count(), count);
            started.elapsed().as_secs_f64() * 1e6 / count as f64
        };
        let mut times: Vec<_> = (0..21).map(run).collect();
        times.sort_by(f64::total_cmp);
        println!(
            "gate, {count:4} plugins: {:.1} us each (median; best {:.1})",
            times[10], times[0]
        );
    }
}
