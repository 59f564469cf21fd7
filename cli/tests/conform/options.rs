//! Choosing checks and kernels, bad usage, and `tenon explain`.

use super::*;

#[test]
fn a_filter_takes_checks_groups_and_rules_in_any_case() {
    let list = |filter: &[&str]| {
        let run =
            Folder::new().tenon(&["conform", "--list", "--json"]).args(filter).run().success();
        checks(&json(&run)).to_vec()
    };
    let mut expected = list(&[]);
    expected.retain(|check| {
        let id = text(&check["id"]);
        let cites = check["rules"].as_array().unwrap().contains(&"INIT-03".into());
        id == *CHECK || id.starts_with("pool.") || cites
    });
    assert!(expected.len() > 3);
    assert_eq!(list(&["--filter", "pool,init-03", "--filter", &CHECK]), expected);
}

#[test]
fn bad_usage_is_named_and_loses_nothing() {
    let folder = Folder::new();
    folder.write("w.toml", "# mine");
    command("mkfifo").arg(folder.path("fifo")).run().success();
    for (args, message) in [
        ("cpu --filter POOL,PLOO", "`PLOO` is not a check, a group or a rule"),
        ("cpu --filter host", "the kit has no check of HOST;"),
        ("cpu --filter HOST-01", "no check of HOST-01"),
        ("cpu --filter POOL --in-process", "runs one check"),
        ("cpu --timeout 0", "seconds above 0"),
        ("cpu --timeout inf", "seconds above 0"),
        ("cpu --jobs 0", "--jobs"),
        ("cpu --kernels absent.img", "absent.img: No such file"),
        ("cpu --kernels .", "not a regular file"),
        ("cpu --waivers absent.toml", "cannot read absent.toml"),
        ("cpu --waivers /dev/zero", "larger than 256 KiB"),
        ("cpu --junit absent/r.xml", "cannot write absent/r.xml"),
        ("cpu --waivers w.toml --junit ./w.toml", "would overwrite"),
        ("cpu --waivers fifo", "fifo: it is a FIFO that nothing writes to"),
        ("cpu --junit fifo", "fifo: it is a FIFO that nothing reads"),
        ("./absent.so", "cannot read ./absent.so"),
    ] {
        let run = folder.tenon(&["conform"]).args(args.split(' ')).run().code(2);
        assert_has(&run.stderr, message);
        assert_eq!(run.stdout, "");
    }
    assert_eq!(folder.read("w.toml"), "# mine");
}

#[test]
fn a_target_of_its_own_is_incomplete_until_it_brings_kernels() {
    let folder = Folder::new();
    let kit =
        || folder.unruly("own-images", &["--filter", "STREAM-06,IMAGE-03,IMAGE-04", "--json"]);
    let report = json(&kit().run().code(3));
    assert_eq!([&report["verdict"], &report["reason"]["code"]], ["incomplete", "no-kernels"]);

    folder.tenon(&["kernels", "k"]).run().success();
    let mut kit = kit();
    for name in ["globals", "main", "second"] {
        // Not `Cc`, which would find the checkout's own kernel.h.
        let mut cc = command("cc");
        cc.args(["-shared", "-fPIC", "-I.", "-o", name, &format!("{name}.c")]);
        cc.current_dir(folder.path("k")).run().success();
        folder.write(
            name,
            [b"ACME".to_vec(), fs::read(folder.path("k").join(name)).unwrap()].concat(),
        );
        kit.args(["--kernels", name]);
    }
    let report = json(&kit.run().success());
    assert!(checks(&report).iter().all(|check| check["outcome"] == "pass"), "{report:#}");
    assert_eq!(report["kernels"].as_array().unwrap().len(), 3);
}

#[test]
fn an_image_that_the_device_does_not_take_is_not_blamed_on_the_plugin() {
    let folder = Folder::new();
    folder.write("main.spv", b"\x03\x02\x23\x07");
    let mut kit = folder.tenon(&["conform", "cpu", "--filter=launch.arguments", "--json"]);
    let report = json(&kit.arg("--kernels=main.spv").run().code(3));
    assert_eq!([&report["verdict"], &report["reason"]["code"]], ["incomplete", "no-kernels"]);
    assert_has(report["reason"]["message"].as_str().unwrap(), "INVALID_IMAGE");
    assert_has(text(&report["reason"]["message"]), "the one given is SPIR-V");
}

#[test]
fn an_image_that_lacks_a_kernel_of_the_kits_is_not_blamed_on_the_plugin() {
    let folder = Folder::new();
    // The second has the name by which the main image is known, and no more.
    for (kernel, missing) in [("increment", "kit_scalars"), ("kit_scalars", "kit_nothing")] {
        let source = format!("#include <tenon/kernel.h>\nTENON_KERNEL({kernel}) {{}}\n");
        Cc::c().source(folder.path("k.c"), &source).shared(folder.path("k.img"));
        let mut kit = folder.tenon(&["conform", "cpu", "--filter=IMAGE-01,POOL-05", "--json"]);
        let report = json(&kit.arg("--kernels=k.img").run().code(3));
        assert_has(text(&report["reason"]["message"]), &format!("has no kernel {missing:?}"));
    }
}

#[test]
fn strict_makes_a_best_effort_incomplete_and_leaves_a_plain_pass_alone() {
    let folder = Folder::new();
    let kit = |habit, options: &[&str]| {
        folder.unruly(habit, &["--filter=init.many-threads"]).args(options).run()
    };
    kit("own-images", &[]).success();
    assert_has(&kit("own-images", &["--strict"]).code(3).stdout, "incomplete");
    kit("own-images", &["--strict", "--in-process"]).code(3);
    kit("none", &["--strict"]).success();
}

#[test]
fn writing_the_kernels_again_never_overwrites_an_edit() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.tenon(&["kernels", "k"]).run().success();
    }
    folder.write("k/tenon/kernel.h", "my port");
    assert_has(
        &folder.tenon(&["kernels", "k"]).run().code(2).stderr,
        "kernel.h exists and differs",
    );
    assert_eq!(folder.read("k/tenon/kernel.h"), "my port");
}

#[test]
fn explain_takes_a_rule_a_group_or_a_check() {
    let explain = |id: &str| Folder::new().tenon(&["explain", id]).run();
    for id in ["mem-01", &CHECK] {
        let run = explain(id).success();
        for part in ["MEM-01 (must, since ABI 1.0)", "\nWhy\n", "\nHow to meet it\n", &CHECK] {
            assert_has(&run.stdout, part);
        }
    }
    assert_has(&explain("pool").success().stdout, "POOL-05 (must)");
    assert_has(&explain("HOST-01").success().stdout, "binds the host");
    assert_has(&explain("POOL-99").code(2).stderr, "runs from POOL-01 to");
    assert_has(&explain("nonsense").code(2).stderr, "the groups are LOAD, VER");
}
