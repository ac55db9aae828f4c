//! `plan --report`, as a file. `tests/browser` uses the page.

use crate::{Folder, TRACE};

#[test]
fn a_name_cannot_close_its_element() {
    let folder = Folder::new("id,lower,upper,size,name\na,0,1,9007199254740993,</script>\n");
    folder.write("plan.html", "old");
    folder.run("plan trace.csv --report plan.html", 0);
    let page = folder.read("plan.html");
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(page.contains(r#""bound":"9007199254740993""#));
}

#[test]
fn a_failure_changes_no_file() {
    let folder = Folder::new(TRACE);
    folder.write("plan.html", "old");
    folder.run("plan trace.csv --report plan.html --capacity 299", 1);
    for (path, cause) in [
        ("trace.csv", "must end in .html"),
        ("absent/plan.html", "cannot save the report"),
    ] {
        let arguments = format!("plan trace.csv --report {path}");
        folder.run(&arguments, 2).complains(cause);
    }
    assert_eq!(folder.read("plan.html"), "old");
    assert_eq!(folder.read("trace.csv"), TRACE);
}
