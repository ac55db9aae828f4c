//! The layer rule: allocator crates stand on `alloc-core` alone, and never on each other.

use anyhow::{Result, ensure};
use cargo_metadata::Metadata;

const CORE: &str = "alloc-core";
/// The only packages of the workspace that may combine allocator crates.
const COMBINERS: [&str; 2] = ["tensor-alloc", "alloc-cli"];

pub(crate) fn check(metadata: &Metadata) -> Result<()> {
    let violations = violations(metadata);
    ensure!(
        violations.is_empty(),
        "only {} may depend on a crate of ours other than {CORE}, but {}",
        COMBINERS.join(" and "),
        violations.join(", and ")
    );
    eprintln!("The layer rule holds.");
    Ok(())
}

/// Every kind of dependency counts: optional, per target, build and development.
fn violations(metadata: &Metadata) -> Vec<String> {
    let packages = metadata.workspace_packages();
    let is_ours = |name: &str| packages.iter().any(|package| package.name.as_str() == name);
    let mut violations = Vec::new();
    for package in &packages {
        let name = package.name.as_str();
        if COMBINERS.contains(&name) {
            continue;
        }
        for dependency in &package.dependencies {
            // A crate names itself to switch a feature on for its tests.
            let allowed = dependency.name == CORE || dependency.name == name;
            if !allowed && is_ours(&dependency.name) {
                violations.push(format!("{name} depends on {}", dependency.name));
            }
        }
    }
    violations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::read_metadata;

    /// A well-layered workspace on disk, with `extra` added to the manifest of `changed`.
    fn workspace(changed: &str, extra: &str) -> Metadata {
        let shell = xshell::Shell::new().unwrap();
        let root = tempfile::tempdir().unwrap();
        shell.change_dir(root.path());
        let manifest = "[workspace]\nmembers = ['alloc-*']\nresolver = '3'";
        shell.write_file("Cargo.toml", manifest).unwrap();
        for (name, dependencies) in [
            (CORE, &[][..]),
            ("alloc-page", &[CORE]),
            ("alloc-pool", &[CORE]),
            ("alloc-cli", &["alloc-page", "alloc-pool"]),
        ] {
            let mut manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n");
            for dependency in dependencies {
                manifest += &format!("[dependencies.{dependency}]\npath = '../{dependency}'\n");
            }
            if name == changed {
                manifest += extra;
            }
            let write = |file, text| shell.write_file(format!("{name}/{file}"), text).unwrap();
            write("Cargo.toml", manifest.as_str());
            write("src/lib.rs", "");
        }
        read_metadata(root.path()).unwrap()
    }

    #[test]
    fn accepts_the_core_other_peoples_crates_and_the_crate_itself() {
        let extra = "[dev-dependencies]\nalloc-pool.path = '.'\nloom = '0.7'";
        check(&workspace("alloc-pool", extra)).unwrap();
    }

    #[test]
    fn catches_every_way_to_depend_on_a_sibling() {
        for table in [
            "[dependencies.alloc-page]",
            "[dependencies.alloc-page]\noptional = true",
            "[dependencies.renamed]\npackage = 'alloc-page'",
            "[dev-dependencies.alloc-page]",
            "[build-dependencies.alloc-page]",
            "[target.'cfg(windows)'.dependencies.alloc-page]",
        ] {
            let metadata = workspace("alloc-pool", &format!("{table}\npath = '../alloc-page'"));
            let message = check(&metadata).unwrap_err().to_string();
            assert!(
                message.ends_with("but alloc-pool depends on alloc-page"),
                "{table}: {message}"
            );
        }
    }

    #[test]
    fn catches_the_core_reaching_upwards() {
        let extra = "[dev-dependencies]\nalloc-pool.path = '../alloc-pool'";
        assert_eq!(
            violations(&workspace(CORE, extra)),
            ["alloc-core depends on alloc-pool"]
        );
    }
}
