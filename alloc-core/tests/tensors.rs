//! Data types, shapes, placement and scopes.

use alloc_core::conformance::MockDevice;
use alloc_core::{
    Address, Allocator, Buffer, DataType, DeviceKind, Faulty, Host, Request, Shape, Storage,
    Tensor, TensorError, TypeCode,
};

const F32: DataType = DataType::F32;
const TEXTURE: &str = "global.texture";

fn storage<A: Allocator>(allocator: A, size: u64) -> Storage<A> {
    Storage::new(allocator, Request::new(size, 1).unwrap()).unwrap()
}

#[test]
fn types_and_devices_have_dlpacks_codes() {
    for (data_type, code, bits, name) in [
        (DataType::I4, 0, 4, "int4"),
        (DataType::U64, 1, 64, "uint64"),
        (DataType::F16, 2, 16, "float16"),
        (DataType::BF16, 4, 16, "bfloat16"),
        (DataType::COMPLEX64, 5, 64, "complex64"),
        (DataType::BOOL, 6, 8, "bool"),
        (DataType::F8_E4M3FN, 10, 8, "float8_e4m3fn"),
        (DataType::F8_E5M2, 12, 8, "float8_e5m2"),
        (DataType::F6_E3M2FN, 16, 6, "float6_e3m2fn"),
        (DataType::F4_E2M1FN, 17, 4, "float4_e2m1fn"),
    ] {
        assert_eq!(DataType::new(TypeCode(code), bits, 1), Some(data_type));
        assert_eq!(data_type.to_string(), name);
    }
    assert_eq!(F32.with_lanes(4).unwrap().to_string(), "float32x4");
    assert_eq!(F32.with_lanes(0), None);
    assert_eq!(DataType::new(TypeCode::INT, 0, 1), None);
    assert_eq!(DataType::new(TypeCode::FLOAT4_E2M1FN, 8, 1), None);
    assert_eq!([DeviceKind::VULKAN.0, DeviceKind::TRAINIUM.0], [7, 18]);
}

#[test]
fn a_tensor_holds_its_exact_size_until_its_last_clone_goes() {
    let host = Host::new();
    let tensor = Tensor::new(&host, &[1, 3, 6, 6], F32).unwrap();
    assert_eq!(tensor.address().position() % 64, 0);
    assert!(tensor.shape().strides().eq([108, 36, 6, 1]));
    let flat = tensor.reshape(&[108]).unwrap();
    drop(tensor);
    assert_eq!(host.stats().live, 432);
    drop(flat);
    assert_eq!(host.stats().live, 0);
}

#[test]
fn scalars_have_one_element_and_empty_tensors_no_memory() {
    let host = Host::new();
    let empty = Tensor::new(&host, &[3, 0, 2], F32).unwrap();
    assert!(empty.read::<f32>().unwrap().is_empty());
    assert_eq!((empty.address().position() % 64, host.stats().live), (0, 0));
    let scalar = Tensor::new(&host, &[], F32).unwrap();
    assert_eq!(*scalar.fill(2.0f32).unwrap(), [2.0]);
}

#[test]
fn small_types_are_packed() {
    let size = |data_type| Tensor::new(Host::new(), &[5], data_type).unwrap().size();
    let pairs = DataType::U4.with_lanes(2).unwrap();
    let types = [DataType::I4, DataType::F6_E2M3FN, pairs, DataType::BOOL];
    assert_eq!(types.map(size), [3, 4, 5, 5]);
}

#[test]
fn shapes_never_overflow() {
    let shapes: [&[u64]; 5] = [
        &[1 << 32, 1 << 32],
        &[1 << 62],
        &[1 << 56],
        &[u64::MAX],
        &[0, 1 << 40, 1 << 40],
    ];
    for shape in shapes {
        assert_eq!(
            Tensor::new(Host::new(), shape, F32).unwrap_err(),
            TensorError::Overflow
        );
    }
    let negative = TensorError::NegativeExtent {
        axis: 1,
        extent: -1,
    };
    assert_eq!(Shape::from_signed(&[2, -1]), Err(negative));
    assert_eq!(Shape::from_signed(&[2, 3]), Shape::new(&[2, 3]));
}

#[test]
fn bad_offsets_are_refused() {
    let host = storage(Host::new(), 256);
    for offset in [-64i64 as u64, u64::MAX, 256, 320] {
        let refused = host.tensor(offset, &[16], F32);
        assert!(matches!(refused, Err(TensorError::OutOfBounds { .. })));
    }
    let misaligned = |offset, alignment| TensorError::Misaligned { offset, alignment };
    assert_eq!(host.tensor(4, &[1], F32).unwrap_err(), misaligned(4, 64));
    assert_eq!(host.tensor(256, &[0], F32).unwrap().size(), 0);

    let device = storage(MockDevice::new(4096), 1024);
    assert_eq!(
        device.tensor(64, &[1], F32).unwrap_err(),
        misaligned(64, 256)
    );
    let placed = device.tensor(256, &[1], F32).unwrap();
    assert_eq!(placed.address().offset_from(device.address()), Some(256));
}

#[test]
fn a_view_stays_inside_its_tensor() {
    let tensor = storage(Host::new(), 512).tensor(64, &[32], F32).unwrap();
    assert_eq!(tensor.view(64, &[64], DataType::U8).unwrap().offset(), 128);
    let past = tensor.view(64, &[65], DataType::U8);
    assert!(matches!(
        past,
        Err(TensorError::OutOfBounds { available: 128, .. })
    ));
    assert!(matches!(
        tensor.reshape(&[31]),
        Err(TensorError::ElementCount { .. })
    ));
}

#[test]
fn the_cpu_has_only_flat_memory() {
    let host = Host::new();
    let error = Tensor::in_memory_scope(&host, &[4], F32, TEXTURE).unwrap_err();
    assert_eq!(
        error.to_string(),
        "this memory of cpu:0 has no scope `global.texture`"
    );
    assert_eq!(host.stats().upstream_calls, 0);
    assert_eq!(
        storage(&host, 64)
            .tensor_in_memory_scope(0, &[4], F32, TEXTURE)
            .unwrap_err(),
        error
    );
    for scope in ["", "global"] {
        let flat = Tensor::in_memory_scope(&host, &[4], F32, scope).unwrap();
        assert_eq!((flat.memory_scope(), flat.view_handle()), ("global", None));
    }
}

#[test]
fn a_scoped_tensors_view_is_freed_with_it_and_before_its_memory() {
    let device = MockDevice::new(4096);
    let storage = storage(&device, 1024);
    let [first, second] = [0, 256].map(|offset| {
        storage
            .tensor_in_memory_scope(offset, &[128], F32, TEXTURE)
            .unwrap()
    });
    assert_ne!(first.view_handle(), second.view_handle());
    let claim = second.claim_exclusive().unwrap();
    drop((storage, first, second));
    assert_eq!(
        (device.live_views(), claim.tensor().memory_scope()),
        (1, TEXTURE)
    );
    drop(claim);
    assert_eq!((device.live_views(), device.stats().live), (0, 0));
    let empty = Tensor::in_memory_scope(&device, &[0], F32, TEXTURE).unwrap();
    assert_eq!((empty.memory_scope(), empty.view_handle()), (TEXTURE, None));
}

#[test]
fn a_failed_allocation_or_view_leaks_nothing() {
    for call in 0..2 {
        let device = Faulty::new(MockDevice::new(4096));
        device.fail_calls(call..call + 1);
        let refused = Tensor::in_memory_scope(&device, &[4], F32, TEXTURE);
        assert!(matches!(refused, Err(TensorError::Alloc(_))));
        assert_eq!(device.stats().live, 0);
    }
}

#[test]
fn a_buffer_comes_back_when_nothing_shares_it() {
    let buffer = Buffer::new(Host::new(), Request::new(128, 64).unwrap()).unwrap();
    let address = buffer.address();
    let storage = Storage::from(buffer);
    let half = storage.tensor(0, &[16], F32).unwrap();
    let storage = storage.try_into_buffer().unwrap_err();
    half.zero().unwrap();
    drop(half);
    let buffer = storage
        .try_into_init_buffer()
        .unwrap_err()
        .try_into_buffer()
        .unwrap();

    let tensor = Storage::from(buffer.fill(1.0f32).unwrap())
        .tensor(64, &[16], F32)
        .unwrap();
    tensor.write::<f32>().unwrap()[0] += 1.0;
    let buffer = tensor.into_storage().try_into_init_buffer().unwrap();
    assert_eq!(buffer.as_buffer().address(), address);
    assert_eq!(buffer.as_slice::<f32>().unwrap()[15..18], [1.0, 2.0, 1.0]);
}
