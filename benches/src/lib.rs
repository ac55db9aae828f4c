//! Replays traces through our allocators and their peers. `docs/benchmarks.md` has the method.

pub mod contenders;
mod driver;
pub mod table;
pub mod worker;
pub mod workload;
