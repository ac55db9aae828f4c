//! Record a run's allocations, plan them, and replay them from one arena.

mod format;
mod plan;
mod planner;
mod trace;

pub use format::{Format, ReadError, ReadErrorKind};
pub use plan::{InvalidPlan, Placement, Plan};
pub use planner::{PlanError, Planner};
pub use trace::{Allocation, Event, Peak, Trace, TraceError};
