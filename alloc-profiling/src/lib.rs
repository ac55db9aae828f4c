//! Record a run's allocations, plan them, and replay them from one arena.

mod plan;
mod planner;
mod trace;

pub use plan::{InvalidPlan, Placement, Plan};
pub use planner::{PlanError, Planner};
pub use trace::{Allocation, Event, Peak, Trace, TraceError};
