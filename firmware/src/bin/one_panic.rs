//! Must fail to link: it shows that `no_panic` would notice a bounds check.

#![no_std]
#![no_main]

use core::hint::black_box;

firmware::forbid_panics!();

#[cortex_m_rt::entry]
fn main() -> ! {
    black_box([1, 2, 3][black_box(0)]);
    firmware::halt()
}
