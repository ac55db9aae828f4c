//! Record a run's allocations, plan them, and replay them from one arena.

mod plan;
mod trace;

pub use plan::{InvalidPlan, Placement, Plan};
pub use trace::{Allocation, Event, Peak, Trace, TraceError};
