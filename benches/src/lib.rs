//! Replays traces through our allocators and their peers. `docs/benchmarks.md` has the method.

pub mod contenders;
mod driver;
mod ours;
pub mod table;
pub mod worker;
pub mod workload;
