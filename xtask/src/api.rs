//! `cargo xtask api`: holds each library to the listing of its public items in `api/`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cargo_metadata::Package;
use xshell::cmd;

use crate::project::Project;

/// Lines with one of these tell nothing that a program can rely on, or only repeat an `impl`.
const NOISE: [&str; 8] = [
    "marker::Freeze for",
    "marker::UnsafeUnpin for",
    "marker::StructuralPartialEq for",
    "::fmt(&self",
    "::clone(&self)",
    "::eq(&self",
    "::hash<",
    "::drop(&mut self)",
];

#[derive(Default, clap::Args)]
pub(crate) struct Options {
    /// Write new items into the listings. An item that is gone is still an error.
    #[arg(long)]
    update: bool,
}

pub(crate) fn check(project: &mut Project, options: &Options) -> Result<()> {
    // Rustdoc's JSON, and the paths of standard items in it, change from release to release.
    let version = concat!(env!("CARGO_PKG_RUST_VERSION"), ".");
    let banner = cmd!(project.shell, "rustc --version").read()?;
    if !banner.starts_with(&format!("rustc {version}")) {
        project.leave_out("the listing of the public API", &format!("Rust {version}x"));
        return Ok(());
    }
    let libraries: Vec<Package> = project.libraries().cloned().collect();
    // The unstable switch reruns build scripts, so it gets a folder of its own.
    let folder = project.target_folder("api");
    cmd!(
        project.shell,
        "cargo doc --quiet --no-deps --lib --all-features"
    )
    .args(
        libraries
            .iter()
            .map(|package| format!("--package={}", package.name)),
    )
    .env("CARGO_TARGET_DIR", &folder)
    .env("RUSTC_BOOTSTRAP", "1")
    .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
    .run()?;
    let mut differences = String::new();
    for package in &libraries {
        let json = folder.join(format!("doc/{}.json", package.name.replace('-', "_")));
        let builder = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
        let items = builder.build()?;
        let features = package.features.iter().flat_map(|(name, implied)| {
            let ours = implied
                .iter()
                .filter(|other| package.features.contains_key(*other));
            let implications = ours.map(move |other| format!("feature {name} enables {other}"));
            [format!("feature {name}")].into_iter().chain(implications)
        });
        let items = items.items().map(ToString::to_string);
        let items = items.filter(|line| !NOISE.iter().any(|noise| line.contains(noise)));
        let current: String = features.chain(items).map(|line| line + "\n").collect();

        let path = format!("api/{}.txt", package.name);
        let listed = project.shell.read_file(&path).unwrap_or_default();
        let (gone, new) = (
            lines_only_in(&listed, &current),
            lines_only_in(&current, &listed),
        );
        // A type that gains an auto trait loses a negative `impl`, which no program relied on.
        if options.update && gone.iter().all(|line| line.contains(" !core::")) {
            project.shell.write_file(&path, &current)?;
            continue;
        }
        differences.extend(gone.iter().map(|line| format!("{path}: gone: {line}\n")));
        differences.extend(new.iter().map(|line| format!("{path}: new: {line}\n")));
    }
    ensure!(
        differences.is_empty(),
        "the public API differs from its listing:\n{differences}\
         What is gone breaks programs that use a release. `cargo xtask api --update` adds what is new."
    );
    eprintln!("The public API is as listed.");
    Ok(())
}

fn lines_only_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let known: BTreeSet<_> = other.lines().collect();
    text.lines().filter(|line| !known.contains(line)).collect()
}
