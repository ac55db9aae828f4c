//! The benchmark end to end, on a tiny trace. No time is judged here.

use std::fs;
use std::process::{Command, Output};

use tensor_alloc_benches::contenders::CONTENDERS;

fn run_on(files: &[(&str, &str)]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    Command::new(env!("CARGO_BIN_EXE_tensor-alloc-benches"))
        .args(["--rounds", "1"])
        .env("TENSOR_ALLOC_TRACES", folder.path())
        .output()
        .unwrap()
}

#[test]
fn every_contender_gets_a_figure() {
    let trace = "id,lower,upper,size\na,0,2,100\nb,1,4,70000\nc,3,5,1\n";
    let output = run_on(&[("tiny.csv", trace), ("README.md", "not a trace")]);
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let row = text.lines().find(|row| row.starts_with("| tiny ")).unwrap();
    let cells = row.split('|').filter_map(|cell| cell.trim().parse().ok());
    let figures = cells.filter(|&time: &f64| time.is_finite() && time > 0.0);
    assert_eq!(figures.count(), CONTENDERS.len(), "{text}");
}

#[test]
fn nothing_to_measure_is_an_error() {
    for (files, cause) in [
        (&[][..], "has no trace"),
        (
            &[("void.csv", "id,lower,upper,size\na,0,1,0\n")],
            "allocates nothing",
        ),
    ] {
        let output = run_on(files);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(cause),
            "{message}"
        );
    }
}
