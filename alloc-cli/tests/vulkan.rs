//! `replay --backend vulkan`, on a real driver under the validation layer.
#![cfg(feature = "vulkan")]

use std::process::{Command, Output};

use serde_json::{Value, json};

/// `a` and `c` can share bytes, and no size is a whole number of words.
const TRACE: &str = "id,lower,upper,size\na,0,2,1\nb,1,3,70001\nc,2,4,103\n";

fn replay(trace: &str, arguments: &str, environment: &[(&str, &str)]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("trace.csv"), trace).unwrap();
    Command::new(env!("CARGO_BIN_EXE_tensor-alloc"))
        .args(["replay", "trace.csv", "--backend", "vulkan", "--json"])
        .args(arguments.split_whitespace())
        .current_dir(&folder)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env(
            "VK_LAYER_ENABLES",
            "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        )
        .envs(environment.iter().copied())
        .output()
        .unwrap()
}

/// The layer writes to standard output, so any message of its spoils the JSON.
#[track_caller]
fn report(trace: &str, arguments: &str) -> Value {
    let output = replay(trace, arguments, &[]);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[track_caller]
fn assert_fails(output: &Output, status: i32, cause: &str) {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(cause), "{message}");
}

#[test]
fn every_allocator_passes_the_check() {
    for (allocator, later_calls) in [("naive", 3), ("pool", 0), ("plan", 0)] {
        let report = report(TRACE, &format!("--allocator {allocator} --check --align 1"));
        assert_eq!(report["checked"], true);
        assert_eq!(report["fallbacks"], 0);
        assert_eq!(report["upstream_calls"][2], later_calls, "{allocator}");
    }
}

#[test]
fn a_model_needs_no_new_memory_from_the_third_pass_on() {
    let trace = include_str!("../../examples/bert_base_infer.csv");
    for allocator in ["pool", "plan"] {
        let report = report(trace, &format!("--allocator {allocator} --passes 4"));
        let calls = report["upstream_calls"].as_array().unwrap();
        assert_ne!(calls[0], 0);
        assert_eq!(calls[2..], [json!(0), json!(0)], "{allocator}");
    }
}

#[test]
fn a_buffer_beyond_the_device_or_the_limit_is_named() {
    let huge = "id,lower,upper,size\nhuge,0,1,1000000000000000\n";
    for allocator in ["--allocator naive", "--allocator pool"] {
        assert_fails(&replay(huge, allocator, &[]), 1, "\"huge\"");
        let limited = replay(TRACE, &format!("{allocator} --limit 64KiB"), &[]);
        assert_fails(&limited, 1, "\"b\"");
    }
}

#[test]
fn a_missing_driver_is_told() {
    let no_driver = [
        ("VK_DRIVER_FILES", "absent.json"),
        ("VK_ICD_FILENAMES", "absent.json"),
    ];
    let output = replay(TRACE, "--allocator pool", &no_driver);
    assert_fails(&output, 2, "error: --backend vulkan: ");
}
