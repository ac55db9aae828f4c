//! Proofs, budgets, the progress line and Ctrl-C.

use std::fmt::Write;

use crate::{Folder, TRACE};

/// Two bytes are live, but their alignment keeps them 4 apart.
const SPACED: &str = "id,lower,upper,size,alignment\na,0,2,1,4\nb,1,3,1,4\n";
const LOAD: u64 = 1_000_000;

/// Keeps exactly `LOAD` bytes live in buffers of random sizes: too hard to settle in any test.
pub(crate) fn hard_trace() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::from("id,lower,upper,size\n");
    let (mut free, mut id) = (LOAD, 0);
    let mut freed_at = [0; 200];
    for time in 0..150 {
        free += freed_at[time];
        while free > 0 {
            let (size, upper) = (rng.u64(1..LOAD / 12).min(free), time + rng.usize(1..16));
            // Long ids make a plan that overfills a pipe.
            writeln!(text, "{id:0>400},{time},{upper},{size}").unwrap();
            freed_at[upper] += size;
            free -= size;
            id += 1;
        }
    }
    text
}

#[test]
fn an_optimum_above_the_bound_is_proved() {
    let folder = Folder::new(SPACED);
    for options in ["", "--time-limit 1h"] {
        let outcome = folder.run(&format!("plan - --json {options}"), 0);
        let report = outcome.json();
        assert_eq!(report["lower_bound"], 2);
        assert_eq!(report["proved_bound"], 5);
        assert_eq!(report["height"], 5);
        assert_eq!(report["optimal"], true);
        assert_eq!(report["interrupted"], false);
        assert!(report["fit"].is_null());
    }
}

#[test]
fn a_capacity_has_three_answers() {
    let hard = format!("{LOAD} --time-limit 0s");
    for (trace, capacity, status, fit, words) in [
        (SPACED, "5", 0, "fits", ", fits"),
        (SPACED, "4", 1, "impossible", ", proved impossible"),
        (
            &hard_trace(),
            &hard,
            1,
            "not_found",
            ", not found in the budget",
        ),
    ] {
        let folder = Folder::new(trace);
        let command = format!("plan - -o plan.csv --capacity {capacity}");
        assert!(folder.run(&command, status).stdout.contains(words));
        let report = folder.run(&format!("{command} --json"), status).json();
        assert_eq!(report["fit"], fit);
        assert_eq!(report["fits"], status == 0);
        assert_eq!(folder.0.path().join("plan.csv").exists(), status == 0);
    }
}

#[test]
fn a_capacity_below_the_bound_names_the_time_and_the_buffers() {
    let folder = Folder::new(TRACE);
    let text = folder.run("plan - --capacity 299", 1).stdout;
    let crowd =
        "at time 1, with 2 live\nlargest      \"b\", 200 bytes\n             \"a\", 100 bytes\n";
    assert!(text.contains(crowd), "{text}");
    let report = folder.run("plan - --capacity 299 --json", 1).json();
    assert_eq!(report["fit"], "impossible");
    assert!(report["height"].is_null());
    assert_eq!(report["peak_time"], 1);
    assert_eq!(report["largest_at_peak"][0]["id"], "b");
    assert_eq!(report["largest_at_peak"][1]["size"], 100);
}

#[test]
fn a_time_limit_ends_with_a_plan_and_no_progress_off_a_terminal() {
    let folder = Folder::new(&hard_trace());
    for limit in ["0s", "300ms"] {
        let outcome = folder.run(
            &format!("plan - -o plan.csv --json --time-limit {limit}"),
            0,
        );
        assert_eq!(outcome.stderr, "");
        assert_eq!(outcome.json()["optimal"], false);
        let verified = folder.run("verify plan.csv --json", 0).json();
        assert_eq!(verified["height"], outcome.json()["height"]);
    }
}
