//! How much memory a child's allocator holds: by its own account, and by the kernel's.

use std::fs;
use std::hint::black_box;

use anyhow::{Context, Result};

use crate::driver::Driver;
use crate::source::Source;

const SETTLING_PASSES: usize = 2;
const SETTLED_PASSES: usize = 8;
const TOUCHED_PASSES: usize = 3;
const SMALLEST_PAGE: usize = 4096;

/// The peak of reserved bytes, and the upstream calls from the third pass on.
pub(crate) fn reserved(driver: &mut Driver, source: &impl Source) -> Result<[u64; 2]> {
    let mut counters_after = |passes| {
        for _ in 0..passes {
            driver.pass(|size| source.take(size));
        }
        source.counters().context("it keeps no statistics")
    };
    let early = counters_after(SETTLING_PASSES)?;
    let late = counters_after(SETTLED_PASSES)?;
    Ok([
        late.peak_reserved,
        late.upstream_calls - early.upstream_calls,
    ])
}

/// The growth of peak RSS, when each page of each buffer is written.
pub(crate) fn resident<S: Source>(driver: &mut Driver, source: &S) -> Result<u64> {
    let before = status_bytes("VmRSS:")?;
    for _ in 0..TOUCHED_PASSES {
        driver.pass(|size| {
            let mut handle = source.take(size);
            let bytes = S::bytes(&mut handle);
            // A buffer may start inside a page, so the stride can miss its last one.
            let last = bytes.len().checked_sub(1);
            for index in (0..bytes.len()).step_by(SMALLEST_PAGE).chain(last) {
                bytes[index].write(1);
            }
            black_box(bytes);
            handle
        });
    }
    Ok(status_bytes("VmHWM:")?.saturating_sub(before))
}

fn status_bytes(field: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status").context("cannot read the RSS")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
    Ok(kibibytes.with_context(|| format!("the process's status has no {field}"))? * 1024)
}
