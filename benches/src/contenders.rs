//! Who is measured. To add a contender, write its function and give it a row in [`CONTENDERS`].

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::hint::black_box;

use anyhow::{Result, ensure};
use mimalloc::MiMalloc;
use snmalloc_rs::SnMalloc;

use crate::ours;
use crate::worker::Session;
use crate::workload::ALIGNMENT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The loop with no allocator in it.
    Empty,
    /// A candidate for "the best malloc".
    Malloc,
    /// Any other allocator.
    Other,
}

pub struct Contender {
    pub name: &'static str,
    pub kind: Kind,
    pub(crate) environment: &'static [(&'static str, &'static str)],
    pub(crate) run: fn(Session) -> Result<()>,
}

impl Contender {
    pub(crate) const fn new(
        name: &'static str,
        kind: Kind,
        run: fn(Session) -> Result<()>,
    ) -> Self {
        Self {
            name,
            kind,
            environment: &[],
            run,
        }
    }
}

const HAS_GLIBC: bool = cfg!(all(target_os = "linux", target_env = "gnu"));
const SYSTEM: &str = if HAS_GLIBC { "glibc" } else { "system" };

pub const CONTENDERS: &[Contender] = &[
    Contender::new("empty loop", Kind::Empty, empty_loop),
    Contender::new(SYSTEM, Kind::Malloc, |session| malloc(session, System)),
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    Contender {
        // `mallopt` takes an `int`, which 4 GiB does not fit.
        environment: &[(
            "GLIBC_TUNABLES",
            "glibc.malloc.mmap_threshold=4294967296:glibc.malloc.trim_threshold=4294967296",
        )],
        ..Contender::new("glibc, tuned", Kind::Malloc, |session| {
            malloc(session, System)
        })
    },
    Contender::new("mimalloc", Kind::Malloc, |session| {
        malloc(session, MiMalloc)
    }),
    Contender::new("snmalloc", Kind::Malloc, snmalloc),
    Contender::new("Replay", Kind::Other, ours::replay),
    Contender::new("SharedReplay", Kind::Other, ours::shared_replay),
    Contender::new("Profiled", Kind::Other, ours::guarded_replay),
];

fn empty_loop(session: Session) -> Result<()> {
    struct Nothing(u64);

    impl Drop for Nothing {
        #[inline(always)]
        fn drop(&mut self) {
            black_box(self.0);
        }
    }

    session.serve(|driver| {
        driver.pass(|size| Nothing(black_box(size)));
        Ok(())
    })
}

fn snmalloc(session: Session) -> Result<()> {
    let assertions_off = option_env!("CXXFLAGS").is_some_and(|flags| flags.contains("-DNDEBUG"));
    ensure!(
        assertions_off || cfg!(debug_assertions),
        "snmalloc is slowed by its assertions: use `cargo xtask bench`, or set CXXFLAGS=-DNDEBUG"
    );
    malloc(session, SnMalloc)
}

/// A malloc's counterpart of a `Buffer`.
struct Block<M: GlobalAlloc> {
    address: *mut u8,
    size: usize,
    malloc: M,
}

impl<M: GlobalAlloc> Drop for Block<M> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the block came from this malloc, with this layout, which was checked then.
        unsafe {
            let layout = Layout::from_size_align_unchecked(self.size, ALIGNMENT as usize);
            self.malloc.dealloc(self.address, layout);
        }
    }
}

fn malloc<M: GlobalAlloc + Copy>(session: Session, malloc: M) -> Result<()> {
    session.serve(|driver| {
        driver.pass(|size| {
            let size = usize::try_from(size).expect("the size fits the address space");
            let layout = Layout::from_size_align(size, ALIGNMENT as usize).expect("a valid size");
            // SAFETY: the driver never asks for zero bytes.
            let address = unsafe { malloc.alloc(layout) };
            if address.is_null() {
                handle_alloc_error(layout);
            }
            black_box(address);
            Block {
                address,
                size,
                malloc,
            }
        });
        Ok(())
    })
}
