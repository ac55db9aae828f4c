use crate::{EXAMPLE, Folder};

#[test]
fn saved_plans_verify_with_the_same_figures() {
    let folder = Folder::new(EXAMPLE);
    for name in ["plan.csv", "plan.json"] {
        let planned = folder
            .run(&format!("plan trace.csv --align 4KiB -o {name} --json"), 0)
            .json();
        let verified = folder.run(&format!("verify {name} --json"), 0).json();
        assert_eq!(verified["valid"], true);
        for field in ["buffers", "alignment", "lower_bound", "height"] {
            assert_eq!(verified[field].as_u64().unwrap(), planned[field], "{name}");
        }
    }
}

#[test]
fn an_overlap_is_rejected_with_its_line() {
    let folder = Folder::new("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,7\n");
    let outcome = folder.run("verify trace.csv --json", 1);
    outcome.complains("trace.csv: line 3: invalid plan: buffers \"a\" and \"b\" overlap");
    assert_eq!(outcome.json()["valid"], false);
}

#[test]
fn alignment_and_capacity_are_checked_when_given() {
    let folder = Folder::new("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,4,8\n");
    folder.run("verify - --align 8 --capacity 16", 0);
    folder
        .run("verify - --align 16", 1)
        .complains("not a multiple of 16");
    folder
        .run("verify - --align 8 --capacity 15", 1)
        .complains("does not fit");
}
