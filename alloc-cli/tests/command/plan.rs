use crate::{EXAMPLE, Folder, TRACE};

#[test]
fn the_report_has_the_bound_and_the_height() {
    let folder = Folder::new(TRACE);
    for (options, height) in [("", 300), ("--align 64", 384)] {
        let report = folder.run(&format!("plan - --json {options}"), 0).json();
        assert_eq!(report["buffers"], 3);
        assert_eq!(report["lower_bound"], height);
        assert_eq!(report["height"], height);
        assert_eq!(report["optimal"], true);
        assert!(report["seconds"].is_f64());
    }
    assert!(
        folder
            .run("plan trace.csv", 0)
            .stdout
            .contains("300 bytes, optimal")
    );
}

#[test]
fn a_csv_plan_is_the_rows_with_an_offset_on_any_number_of_threads() {
    let folder = Folder::new(EXAMPLE);
    folder.run("plan trace.csv -o plan.csv --threads 1", 0);
    let plan = folder.read("plan.csv");
    assert!(plan.starts_with("id,lower,upper,size,offset\n"));
    let rows = plan.lines().map(|row| row.rsplit_once(',').unwrap().0);
    assert!(rows.eq(EXAMPLE.lines()));
    assert_eq!(
        folder.run("plan trace.csv -o - --threads 3", 0).stdout,
        plan
    );
}

#[test]
fn alignments_pins_and_escapes_reach_the_plan() {
    let folder = Folder::new(
        "id,lower,upper,size,alignment,escapes,offset\na,0,2,100,,,8\nb,0,2,50,256,,\nc,0,2,9,,true,\n",
    );
    folder.run("plan trace.csv -o plan.json", 0);
    let plan: serde_json::Value = serde_json::from_str(&folder.read("plan.json")).unwrap();
    assert_eq!(plan["version"], 1);
    assert_eq!(plan["buffers"][0]["offset"], 8);
    assert_eq!(plan["buffers"][1]["offset"], 256);
    assert_eq!(plan["buffers"][2]["escapes"], true);
    assert!(plan["buffers"][2]["offset"].is_null());
}

#[test]
fn pins_that_overlap_are_bad_input() {
    let folder = Folder::new("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,4\n");
    for command in [
        "plan trace.csv",
        "inspect trace.csv",
        "replay trace.csv --allocator plan --align 4",
    ] {
        folder
            .run(command, 2)
            .complains("trace.csv: line 3: the pinned buffers \"a\" and \"b\" overlap");
    }
}

#[test]
fn a_plan_that_does_not_fit_leaves_the_old_file() {
    let folder = Folder::new(TRACE);
    folder.write("plan.csv", "old");
    let outcome = folder.run("plan trace.csv -o plan.csv --capacity 299 --json", 1);
    outcome.complains("no plan can be lower than 300 bytes");
    assert_eq!(outcome.json()["fits"], false);
    assert_eq!(folder.read("plan.csv"), "old");
    folder.run("plan trace.csv -o plan.csv --capacity 0.3kB", 0);
    folder.run("verify plan.csv", 0);
}
