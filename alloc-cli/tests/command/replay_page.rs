use serde_json::json;

use crate::{EXAMPLE, Folder, TRACE};

const REPLAY: &str = "replay trace.csv --allocator page";

#[test]
fn the_region_found_serves_and_one_page_less_does_not() {
    for (trace, page, more) in [
        (TRACE, 256, "--check"),
        (TRACE, 16, "--page-size 1 --check"),
        (TRACE, 16, "--page-size 16 --align 65536 --check"),
        (EXAMPLE, 256, ""),
        (EXAMPLE, 4096, "--page-size 4KiB"),
    ] {
        let (folder, replay) = (Folder::new(trace), format!("{REPLAY} --json {more}"));
        let region = folder.run(&replay, 0).json()["region"].as_u64().unwrap();
        let again = folder.run(&format!("{replay} --limit {region}"), 0).json();
        assert_eq!(again["region"], region);
        let pages = (1..=region as usize / page)
            .rfind(|&pages| alloc_page::region_size(pages, page) == Some(region as usize));
        let less = alloc_page::region_size(pages.unwrap() - 1, page).unwrap();
        folder
            .run(&format!("{replay} --limit {less}"), 1)
            .complains("buffer \"");
    }
}

#[test]
fn live_bytes_are_as_requested_and_the_region_is_taken_once() {
    let (folder, replay) = (Folder::new(TRACE), format!("{REPLAY} --limit 32KiB"));
    let report = folder.run(&format!("{replay} --json"), 0).json();
    assert_eq!(report["peak_live"], 300);
    assert_eq!(report["peak_reserved"], 32768);
    assert_eq!(report["upstream_calls"], json!([1, 0, 0]));
    let text = folder.run(&replay, 0).stdout;
    assert!(text.contains("region          32768 bytes"), "{text}");
}

#[test]
fn a_trace_with_no_buffers_gets_one_page() {
    let folder = Folder::new("id,lower,upper,size\na,0,1,0\n");
    let report = folder.run(&format!("{REPLAY} --json"), 0).json();
    assert_eq!(report["region"], json!(alloc_page::region_size(1, 256)));
}

#[test]
fn what_cannot_work_is_told() {
    let folder = Folder::new(TRACE);
    for (more, status, cause) in [
        ("--limit 0", 1, "a region of"),
        ("--limit 9000000000000000000", 1, "a region of"),
        ("--page-size 100", 2, "not a power of two"),
        ("--page-size 0", 2, "not a power of two"),
        ("--backend vulkan", 2, "host memory"),
    ] {
        folder
            .run(&format!("{REPLAY} {more}"), status)
            .complains(cause);
    }
    folder
        .run("replay trace.csv --allocator pool --page-size 64", 2)
        .complains("only --allocator page");
    Folder::new("id,lower,upper,size\na,0,1,100000000000000000\n")
        .run(REPLAY, 1)
        .complains("region");
}
