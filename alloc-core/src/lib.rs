//! The allocator trait and what every allocator shares.
#![no_std]
