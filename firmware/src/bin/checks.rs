//! Uses the page heap as the global allocator, and tells QEMU by its exit status whether all was right.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;
use core::hint::black_box;
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use alloc_page::{GlobalPages, Region};
use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_rt::{ExceptionFrame, entry, exception};
use cortex_m_semihosting::{debug, hprintln};

const PAGE: usize = 256;

static REGION: Region<32768> = Region::new();
#[global_allocator]
static HEAP: GlobalPages = GlobalPages::new(&REGION, PAGE);
static TICKS: AtomicU32 = AtomicU32::new(0);

#[entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    let capacity = HEAP.usage().unwrap().largest_free;
    assert!(capacity >= 122 * PAGE, "only {capacity} bytes");
    let check = |name: &str, run: &mut dyn FnMut()| {
        run();
        let usage = HEAP.usage().unwrap();
        assert_eq!(
            (usage.blocks, usage.largest_free),
            (0, capacity),
            "after {name}"
        );
        hprintln!("ok: {}", name);
    };
    check("collections", &mut collections);
    check("alignment", &mut alignment);
    check("exhaustion", &mut || exhaustion(capacity));
    check("churn under interrupts", &mut || churn(&mut timer));
    hprintln!("All checks passed, with {} pages.", capacity / PAGE);
    exit(debug::EXIT_SUCCESS)
}

fn collections() {
    let mut squares = Vec::new();
    for number in 1..=1000_u32 {
        black_box(&mut squares).push(number * number);
    }
    assert_eq!(squares.iter().sum::<u32>(), 333_833_500);
    let names: BTreeMap<_, _> = (0..40).map(|key| (key, format!("layer {key}"))).collect();
    assert_eq!(black_box(&names)[&27], "layer 27");
    assert!(HEAP.usage().unwrap().blocks > 40);
}

fn alignment() {
    #[repr(align(4096))]
    struct Aligned(u8);

    let blocks = [1, 2, 3].map(|value| black_box(Box::new(Aligned(value))));
    for (block, value) in blocks.iter().zip(1..) {
        assert_eq!(black_box(&raw const **block).addr() % 4096, 0);
        assert_eq!(block.0, value);
    }
}

fn exhaustion(capacity: usize) {
    let mut whole = black_box(alloc::vec![7_u8; capacity]);
    let mut more = Vec::<u8>::new();
    assert!(black_box(&mut more).try_reserve_exact(1).is_err());
    black_box(more);
    for extra in [1, isize::MAX as usize - capacity] {
        assert!(whole.try_reserve_exact(extra).is_err());
        assert!(black_box(&whole).iter().all(|&byte| byte == 7));
    }
    drop(whole);
    let zeroed = black_box(alloc::vec![0_u8; capacity]);
    assert!(zeroed.iter().all(|&byte| byte == 0));
}

/// Grows, shrinks and frees tagged blocks at random while the timer's handler allocates too.
fn churn(timer: &mut SYST) {
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(5000);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    let mut random = fastrand::Rng::with_seed(1);
    let mut blocks = [const { Vec::<u8>::new() }; 12];
    let mut steps = 0;
    while steps < 20_000 || TICKS.load(Relaxed) < 200 {
        let tag = random.u8(..blocks.len() as u8);
        let block = black_box(&mut blocks[usize::from(tag)]);
        assert!(block.iter().all(|&byte| byte == tag), "step {steps}");
        let length = if random.u8(..4) == 0 {
            0
        } else {
            random.usize(1..=3 * PAGE)
        };
        block.reserve_exact(length.saturating_sub(block.len()));
        block.resize(length, tag);
        block.shrink_to_fit();
        steps += 1;
    }
    timer.disable_interrupt();
    timer.disable_counter();
}

#[exception]
fn SysTick() {
    let tick = TICKS.fetch_add(1, Relaxed);
    assert_eq!(*black_box(Box::new([!tick; 8])), [!tick; 8]);
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc())
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    hprintln!("FAILED: {}", info);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    debug::exit(status);
    firmware::halt()
}
