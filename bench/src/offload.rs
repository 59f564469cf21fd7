//! One program of liboffload's, under Tenon's library and under LLVM's.

use std::env;

use crate::cases::{Case, Target, Unit};
use crate::clients::Clients;

pub fn cases(clients: &Clients) -> Vec<Case> {
    let case = |name, case, most| {
        let [mut ours, theirs] = [(); 2].map(|()| {
            let mut client = clients.command("liboffload", case);
            client.arg("cuda").arg(clients.path("cuda.image"));
            client.envs((case == "init-alone").then_some(("SLOW_CUDA_INIT", "1")));
            client
        });
        let folders = [clients.prefix.join("lib/tenon/offload"), clients.path("")];
        ours.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap());
        Case { name, peer: "LLVM 22", unit: Unit::Time, target: Target::Ratio(most), ours, theirs }
    };
    vec![
        case("liboffload, do-nothing driver: launch and sync", "launch", 0.7),
        case("liboffload, do-nothing driver: make and destroy a queue", "lease", 0.3),
        case("liboffload: olInit, beside a 200 ms CUDA driver", "init-alone", 0.01),
    ]
}
