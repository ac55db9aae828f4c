//! `cargo xtask sanitize`: the libraries' tests under AddressSanitizer and ThreadSanitizer.

use std::collections::BTreeSet;

use anyhow::Result;
use xshell::cmd;

use crate::project::Project;
use crate::toolchain::FromSource;
use crate::vulkan;

const LIBRARIES: [&str; 6] = [
    "alloc-core",
    "alloc-page",
    "alloc-pool",
    "alloc-profiling",
    "alloc-scoped",
    "tensor-alloc",
];
const FEATURES: &str =
    "--features=tensor-alloc/allocator-api2-02,tensor-alloc/dlpack,tensor-alloc/half";

/// The test that runs only under AddressSanitizer.
pub(crate) const POISON_TEST: &str = "--test=poison";

/// The test binaries that are not run, and why.
const EXCLUDED: [(&str, &str); 4] = [
    ("compile_fail", "the compile-fail tests, which run no code"),
    ("loom", "the loom models, which `cargo xtask loom` runs"),
    (
        "process",
        "the address-limit and resident-size test, which a sanitizer's own memory upsets",
    ),
    (
        vulkan::NAME,
        "alloc-vulkan and the Vulkan tests, whose driver is not instrumented",
    ),
];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sanitizer {
    Address,
    Thread,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run this one alone
    sanitizer: Option<Sanitizer>,
}

pub(crate) fn run(project: &mut Project, options: &Options) -> Result<()> {
    let both = [Sanitizer::Address, Sanitizer::Thread];
    for sanitizer in options.sanitizer.map_or(both.into(), |one| vec![one]) {
        test_under(project, sanitizer)?;
    }
    eprintln!("Not run under a sanitizer:\n- doc tests, examples and the command's tests");
    for (_, what) in EXCLUDED {
        eprintln!("- {what}");
    }
    Ok(())
}

fn test_under(project: &mut Project, sanitizer: Sanitizer) -> Result<()> {
    let (cargo, name) = match sanitizer {
        Sanitizer::Address => (cmd!(project.shell, "cargo test {POISON_TEST}"), "address"),
        Sanitizer::Thread => {
            // It would take the locks of an uninstrumented standard library for races.
            let Some(toolchain) = FromSource::find(project, "std")? else {
                let needs = "`rustup component add rust-src`, or micromamba";
                project.leave_out("ThreadSanitizer", needs);
                return Ok(());
            };
            (toolchain.cargo(&project.shell, "test"), "thread")
        }
    };
    // Naming the target keeps the flags from build scripts and macros.
    let host = cmd!(project.shell, "rustc --print host-tuple").read()?;
    cargo
        .args(["--target", &host, "--no-fail-fast", "--lib", FEATURES])
        .args(LIBRARIES.map(|name| format!("--package={name}")))
        .args(test_binaries(project))
        .env("RUSTC_BOOTSTRAP", "1")
        .env(
            "CARGO_TARGET_DIR",
            project.target_folder(&format!("{name}-sanitizer")),
        )
        .env("CARGO_ENCODED_RUSTFLAGS", format!("-Zsanitizer={name}"))
        // Tests ask for more memory than there is, and expect an error.
        .env("ASAN_OPTIONS", "allocator_may_return_null=1")
        .env("TSAN_OPTIONS", "allocator_may_return_null=1")
        .run()?;
    Ok(())
}

fn test_binaries(project: &Project) -> BTreeSet<String> {
    let packages = project.metadata.workspace_packages().into_iter();
    packages
        .filter(|package| LIBRARIES.contains(&package.name.as_str()))
        .flat_map(|package| &package.targets)
        .filter(|target| target.is_test() && target.test)
        .filter(|target| EXCLUDED.iter().all(|(name, _)| *name != target.name))
        .map(|target| format!("--test={}", target.name))
        .collect()
}
