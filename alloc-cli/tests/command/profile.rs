//! Commands on PyTorch profiler exports.

use crate::{Folder, TRACE};

const TWO_DEVICES: &str = r#"{"traceEvents":[
{"name":"[memory]","ts":1,"args":{"Bytes":-5,"Addr":9,"Device Type":0,"Device Id":-1}},
{"name":"[memory]","ts":2,"args":{"Bytes":10,"Addr":1,"Device Type":0,"Device Id":-1}},
{"name":"[memory]","ts":3,"args":{"Bytes":100,"Addr":1,"Device Type":1,"Device Id":1}}]}"#;

#[test]
fn the_device_of_the_highest_peak_is_taken_and_told() {
    let folder = Folder::new(TWO_DEVICES);
    for command in ["plan", "inspect", "replay --allocator pool"] {
        let outcome = folder.run(&format!("{command} - --json"), 0);
        outcome.complains("cuda:1, which has the highest peak; --device picks another: cpu:0");
        assert_eq!(outcome.json()["device"], "cuda:1");
    }
}

#[test]
fn an_export_is_planned_at_an_alignment_of_64_unless_told_otherwise() {
    let folder = Folder::new(TWO_DEVICES);
    assert_eq!(folder.run("plan - --json", 0).json()["height"], 128);
    assert_eq!(
        folder.run("plan - --json --align 1", 0).json()["height"],
        100
    );
}

#[test]
fn a_device_can_be_picked() {
    let folder = Folder::new(TWO_DEVICES);
    let outcome = folder.run("plan - --json --device CPU", 0);
    assert_eq!(outcome.json()["height"], 64);
    outcome.complains("warning: standard input: skipped 1 free of");
    folder
        .run("plan - --device cuda", 2)
        .complains("only on cuda:1, cpu:0");
    folder
        .run("plan - --device gpu", 2)
        .complains("such as cpu");
    Folder::new(TRACE)
        .run("plan - --device cpu", 0)
        .complains("is ignored");
}
