//! A cargo that builds for another target: with rustup's library, or else with one built from source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::project::{Project, succeeds};

pub(crate) struct Toolchain {
    target: &'static str,
    output: PathBuf,
    from_source: Option<FromSource>,
}

/// A cargo that builds the standard library too.
pub(crate) struct FromSource {
    libraries: &'static str,
    cargo: PathBuf,
    search_path: OsString,
}

impl FromSource {
    /// `None` if the library's source cannot be had.
    pub(crate) fn find(project: &Project, libraries: &'static str) -> Result<Option<Self>> {
        let installed = PathBuf::from(cmd!(project.shell, "rustc --print sysroot").read()?);
        let Some(sysroot) = sysroot_with_source(project, &installed)? else {
            return Ok(None);
        };
        // Setting `RUSTC` is not enough: cargo's subcommands look on the path.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = iter::once(sysroot.join("bin")).chain(env::split_paths(&inherited));
        Ok(Some(Self {
            libraries,
            cargo: sysroot.join("bin/cargo"),
            search_path: env::join_paths(folders)?,
        }))
    }

    pub(crate) fn cargo<'a>(&self, shell: &'a Shell, subcommand: &str) -> Cmd<'a> {
        let Self {
            libraries,
            cargo,
            search_path,
        } = self;
        cmd!(shell, "{cargo} {subcommand} -Zbuild-std={libraries}")
            .env("PATH", search_path)
            // rustc finds its sysroot by its own library, which must be the copy's.
            .env_remove("LD_LIBRARY_PATH")
            .env("RUSTC_BOOTSTRAP", "1")
    }
}

impl Toolchain {
    /// `libraries` are the standard crates that the build needs. `None` is noted as left out.
    pub(crate) fn find(
        project: &mut Project,
        target: &'static str,
        libraries: &'static str,
    ) -> Result<Option<Self>> {
        let shell = &project.shell;
        let installed = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
        let has_target = || {
            installed
                .join("lib/rustlib")
                .join(target)
                .join("lib")
                .exists()
        };
        let add_target = cmd!(shell, "rustup target add {target}");
        let mut from_source = None;
        if !(has_target() || (add_target.run().is_ok() && has_target())) {
            from_source = FromSource::find(project, libraries)?;
            if from_source.is_none() {
                let needs = format!("`rustup target add {target}`, or micromamba");
                project.leave_out(target, &needs);
                return Ok(None);
            }
        }
        let output = project.target_folder("embedded");
        Ok(Some(Self {
            target,
            output,
            from_source,
        }))
    }

    pub(crate) fn cargo<'a>(&self, shell: &'a Shell, subcommand: &str) -> Cmd<'a> {
        let cargo = match &self.from_source {
            None => cmd!(shell, "cargo {subcommand}"),
            Some(from_source) => from_source.cargo(shell, subcommand),
        };
        cargo
            .args(["--target", self.target])
            .env("CARGO_TARGET_DIR", &self.output)
    }

    pub(crate) fn release_program(&self, name: &str) -> PathBuf {
        self.output.join(self.target).join("release").join(name)
    }
}

/// The installed toolchain if it has the library's source, or else a copy with conda-forge's.
fn sysroot_with_source(project: &Project, installed: &Path) -> Result<Option<PathBuf>> {
    const SOURCE: &str = "lib/rustlib/src";
    if installed.join(SOURCE).exists() {
        return Ok(Some(installed.into()));
    }
    let shell = &project.shell;
    let banner = cmd!(shell, "rustc --version").read()?;
    let version = banner.split(' ').nth(1).context("rustc gave no version")?;
    let copy = project.target_folder(&format!("rust-{version}"));
    if !copy.join(SOURCE).exists() {
        if !succeeds(cmd!(shell, "micromamba --version")) {
            return Ok(None);
        }
        let download = project.target_folder("rust-src");
        shell.remove_path(&download)?;
        shell.remove_path(&copy)?;
        let options = [
            "--yes",
            "--quiet",
            "--no-deps",
            "--override-channels",
            "--channel=conda-forge",
        ];
        cmd!(
            shell,
            "micromamba create {options...} --prefix {download} rust-src={version}"
        )
        .run()?;
        shell.create_dir(&copy)?;
        cmd!(shell, "cp -R {installed}/bin {installed}/lib {copy}").run()?;
        // Last, so that an interrupted copy is made again.
        fs::rename(download.join(SOURCE), copy.join(SOURCE))?;
    }
    Ok(Some(copy))
}
