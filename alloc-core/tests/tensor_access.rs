//! Claims, initialisation and typed slices.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, thread};

use alloc_core::conformance::MockDevice;
use alloc_core::{
    Allocator, Buffer, DataType, Host, InitBuffer, Request, Storage, Tensor, TensorError,
};
use half::{bf16, f16};

const U8: DataType = DataType::U8;

fn request(size: u64) -> Request {
    Request::new(size, 64).unwrap()
}

#[test]
fn claims_agree_with_a_model_of_each_byte() {
    let mut seed = 1u64;
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        (seed >> 33) % bound
    };
    for _ in 0..if cfg!(miri) { 2 } else { 200 } {
        let storage = Storage::new(Host::new(), request(640)).unwrap();
        let mut model = [None; 640];
        let mut held: Vec<(Range<usize>, bool, Box<dyn std::any::Any>)> = Vec::new();
        for step in 0..60u8 {
            let (offset, size) = (below(8) * 64, below(4) * 64);
            let size = size.saturating_sub(below(2));
            let tensor = storage.tensor(offset, &[size], U8).unwrap();
            let (bytes, exclusive) = (offset as usize..(offset + size) as usize, below(2) == 0);
            let conflict = held.iter().any(|(other, writing, _)| {
                (exclusive || *writing) && bytes.clone().any(|byte| other.contains(&byte))
            });
            let expected: Option<Vec<u8>> = model[bytes.clone()].iter().copied().collect();
            let guard: Result<Box<dyn std::any::Any>, _> = if exclusive {
                tensor.fill(step).map(|guard| {
                    model[bytes.clone()].fill(Some(step));
                    Box::new(guard) as _
                })
            } else {
                tensor.read::<u8>().map(|guard| {
                    assert_eq!(Some(&*guard), expected.as_deref());
                    Box::new(guard) as _
                })
            };
            assert_eq!(matches!(guard, Err(TensorError::Conflict { .. })), conflict);
            assert_eq!(
                guard.is_ok(),
                !conflict && (exclusive || expected.is_some())
            );
            held.extend(guard.map(|guard| (bytes, exclusive, guard)));
            if !held.is_empty() && below(3) > 0 {
                held.swap_remove(below(held.len() as u64) as usize);
            }
        }
    }
}

#[test]
fn a_fill_that_panics_initialises_nothing_and_ends_its_claim() {
    let tensor = Tensor::new(Host::new(), &[4], U8).unwrap();
    let fill = || tensor.fill_with(|index| (0..2u8).nth(index).unwrap());
    assert!(catch_unwind(AssertUnwindSafe(fill)).is_err());
    assert_eq!(
        tensor.write::<u8>().unwrap_err(),
        TensorError::Uninitialised { offset: 0 }
    );
    assert_eq!(*tensor.fill(3u8).unwrap(), [3; 4]);
}

#[test]
fn a_forgotten_guard_keeps_its_claim_and_its_memory() {
    static HOST: Host = Host::new();
    let tensor = Tensor::new(&HOST, &[4], U8).unwrap();
    mem::forget(tensor.zero().unwrap());
    let error = tensor.read_bytes().unwrap_err();
    assert_eq!(error.to_string(), "bytes 0..4 are claimed for writing");
    assert!(tensor.into_storage().try_into_buffer().is_err());
    assert_eq!(HOST.stats().live, 4);
}

#[test]
fn threads_never_write_overlapping_tensors_at_once() {
    let storage = Storage::from(InitBuffer::zeroed(Host::new(), request(128)).unwrap());
    let counter = |offset, count| storage.tensor(offset, &[count], DataType::U64).unwrap();
    thread::scope(|scope| {
        for tensor in [counter(0, 9), counter(64, 1)] {
            scope.spawn(move || {
                for _ in 0..200 {
                    let mut values = loop {
                        match tensor.write::<u64>() {
                            Ok(values) => break values,
                            Err(_) => thread::yield_now(),
                        }
                    };
                    *values.last_mut().unwrap() += 1;
                }
            });
        }
    });
    assert_eq!(*counter(64, 1).read::<u64>().unwrap(), [400]);
}

#[test]
fn a_claim_holds_device_memory_until_another_thread_ends_it() {
    let device = MockDevice::new(4096);
    let tensor = Tensor::new(&device, &[100], U8).unwrap();
    assert!(matches!(
        tensor.claim_shared(),
        Err(TensorError::Uninitialised { .. })
    ));
    // SAFETY: the mock has no bytes that could be read.
    unsafe { tensor.claim_exclusive().unwrap().assume_init() };
    let download = tensor.claim_shared().unwrap();
    assert!(matches!(
        tensor.claim_exclusive(),
        Err(TensorError::Conflict {
            exclusive: false,
            ..
        })
    ));
    drop(tensor);
    assert_eq!(device.stats().live, 100);
    thread::scope(|scope| drop(scope.spawn(move || drop(download))));
    assert_eq!(device.stats().live, 0);
}

#[test]
fn slices_have_the_tensors_type() {
    let new = |data_type| Tensor::new(Host::new(), &[2], data_type).unwrap();
    let vectors = new(DataType::F16.with_lanes(2).unwrap());
    assert_eq!(*vectors.fill(f16::ONE).unwrap(), [f16::ONE; 4]);
    assert!(matches!(
        vectors.read::<bf16>(),
        Err(TensorError::DataType { .. })
    ));
    assert!(matches!(
        vectors.copy_from(&[f16::ONE]),
        Err(TensorError::Slice(_))
    ));
    assert_eq!(*new(DataType::BF16).fill(bf16::PI).unwrap(), [bf16::PI; 2]);
    assert_eq!(*new(DataType::I4).copy_from_bytes(&[0x21]).unwrap(), [0x21]);

    let mask = new(DataType::BOOL);
    mask.copy_from(&[true, false]).unwrap();
    assert_eq!(*mask.read::<bool>().unwrap(), [true, false]);
    mask.write_bytes().unwrap()[1] = 2;
    assert_eq!(
        mask.read::<bool>().unwrap_err(),
        TensorError::InvalidValue(DataType::BOOL)
    );
}

#[test]
fn borrowed_memory_is_used_in_place_and_never_becomes_a_buffer() {
    let mut buffer = Buffer::new(Host::new(), request(128)).unwrap();
    let lent = Storage::from_uninit(buffer.uninit_mut().unwrap()).unwrap();
    assert!(!lent.tensor(0, &[1], U8).unwrap().is_initialised());
    drop(lent);

    let mut bytes = buffer.fill(1u8).unwrap();
    let lent = Storage::from_mut_slice(&mut bytes[4..]).unwrap();
    assert!(matches!(
        lent.tensor(0, &[1], U8),
        Err(TensorError::Misaligned { .. })
    ));
    lent.tensor(60, &[1], U8).unwrap().write::<u8>().unwrap()[0] = 9;
    assert!(lent.try_into_buffer().is_err());

    let weights = Storage::from_slice(&bytes)
        .unwrap()
        .tensor(64, &[2], U8)
        .unwrap();
    assert_eq!(*weights.read::<u8>().unwrap(), [9, 1]);
    assert_eq!(weights.zero().unwrap_err(), TensorError::ReadOnly);
}
