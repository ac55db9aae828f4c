//! `cargo xtask demo`: runs an inference engine on our global allocators and their peers.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::cmd;

use crate::project::Project;

/// The demonstrations are outside the workspace, so cargo must be pointed at them.
pub(crate) const MANIFEST: &str = "--manifest-path=demos/Cargo.toml";

const MODEL: &str = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx";

#[derive(clap::Subcommand)]
pub(crate) enum Engine {
    /// A BERT of MiniLM's shape in candle
    Candle,
    /// all-MiniLM-L6-v2 in tract
    Tract {
        /// A BERT encoder in ONNX, in place of the download
        model: Option<PathBuf>,
    },
}

pub(crate) fn run(project: &Project, engine: &Engine) -> Result<()> {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) {
        bail!("the demonstrations need Linux with glibc");
    }
    let (shell, folder) = (&project.shell, project.target_folder("demo"));
    let (name, model) = match engine {
        Engine::Candle => ("candle", None),
        Engine::Tract { model: None } => ("tract", Some(download(project, &folder)?)),
        Engine::Tract { model: Some(path) } => {
            ensure!(path.is_file(), "{} is not a file", path.display());
            ("tract", Some(path::absolute(path)?))
        }
    };
    let traces = folder.join(name);
    cmd!(
        shell,
        "cargo run --release {MANIFEST} --package demo-{name} -- {traces} {model...}"
    )
    .run()?;
    for trace in shell.read_dir(&traces)? {
        if trace.extension().is_some_and(|ending| ending == "csv") {
            cmd!(shell, "cargo run -q --package alloc-cli -- inspect {trace}").run()?;
        }
    }
    Ok(())
}

fn download(project: &Project, folder: &Path) -> Result<PathBuf> {
    let model = folder.join("all-MiniLM-L6-v2.onnx");
    if !model.is_file() {
        let partial = model.with_extension("partial");
        cmd!(project.shell, "curl -fL --create-dirs -o {partial} {MODEL}")
            .run()
            .context("cannot download the model: give its path after `tract`")?;
        std::fs::rename(partial, &model)?;
    }
    Ok(model)
}
