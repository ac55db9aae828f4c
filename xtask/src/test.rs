//! `cargo xtask test`: everything that CI checks, quickest first.

use anyhow::Result;
use xshell::cmd;

use crate::project::{BENCHES, Project};
use crate::{layers, loom, python};

pub(crate) fn run(project: &mut Project) -> Result<()> {
    layers::check(&project.metadata)?;
    if project.has_component("fmt", "rustfmt") {
        cmd!(project.shell, "cargo fmt --all --check").run()?;
        cmd!(project.shell, "cargo fmt {BENCHES...} --check").run()?;
    }
    python::check(project)?;
    check_each_crate_alone(project)?;
    check_packages(project, &["--workspace"])?;
    if project.has_cpp_compiler() {
        check_packages(project, &BENCHES)?;
    } else {
        project.leave_out(
            "lints and tests of benches/",
            "a C++ compiler (Debian: `apt-get install g++`)",
        );
    }
    loom::run(project)
}

/// A workspace build unifies features, which hides one that a crate forgot to ask for.
fn check_each_crate_alone(project: &Project) -> Result<()> {
    for package in project.metadata.workspace_packages() {
        let name = package.name.as_str();
        let check = || cmd!(project.shell, "cargo check --quiet --package {name}");
        check().run()?;
        if package.features.contains_key("default") {
            check().arg("--no-default-features").run()?;
        }
        for feature in package.features.keys().filter(|name| *name != "default") {
            let alone = ["--no-default-features", "--features", feature];
            check().args(alone).run()?;
        }
    }
    Ok(())
}

/// Lints, tests, doc tests and docs of the packages that the cargo arguments select.
fn check_packages(project: &mut Project, packages: &[&str]) -> Result<()> {
    let has_clippy = project.has_component("clippy", "clippy");
    let cargo = |subcommand: &str| {
        cmd!(
            project.shell,
            "cargo {subcommand} {packages...} --all-features"
        )
    };
    if has_clippy {
        let arguments = ["--all-targets", "--", "-D", "warnings"];
        cargo("clippy").args(arguments).run()?;
    }
    cargo("test").run()?;
    // Without `--lib` the command's pages would overwrite the facade's: they share a name.
    cargo("doc")
        .args(["--no-deps", "--lib"])
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    Ok(())
}
