//! Requests, buffers and typed views.

use alloc_core::conformance::MockDevice;
use alloc_core::{
    AllocErrorKind, Allocator, Block, Buffer, Host, HostAddress, InitBuffer, Limit, Request,
    RequestError, SliceError,
};

fn request(size: u64, alignment: u64) -> Request {
    Request::new(size, alignment).unwrap()
}

#[test]
fn requests_keep_their_extremes_and_refuse_the_rest() {
    for size in [0, 1, Request::MAX_SIZE] {
        for alignment in [1, 64, Request::MAX_ALIGNMENT] {
            let request = request(size, alignment);
            assert_eq!((request.size(), request.alignment()), (size, alignment));
        }
    }
    for alignment in [0, 3, 1 << 32] {
        assert_eq!(
            Request::new(1, alignment),
            Err(RequestError::Alignment(alignment))
        );
    }
    assert_eq!(Request::new(u64::MAX, 1), Err(RequestError::Size(u64::MAX)));
    assert_eq!(Request::array::<f32>(3), Ok(request(12, 4)));
    assert!(Request::array::<[u8; 1 << 30]>(usize::MAX).is_err());
}

#[test]
fn a_host_block_is_two_words() {
    assert_eq!(size_of::<Block<HostAddress>>(), 2 * size_of::<usize>());
    assert_eq!(
        size_of::<Option<Buffer<&Host>>>(),
        size_of::<Buffer<&Host>>()
    );
}

#[test]
fn a_buffer_is_written_viewed_and_freed() {
    let host = Host::new();
    let buffer = Buffer::new(&host, request(16, 64)).unwrap();
    let mut buffer = buffer.fill_with(|index| index as u32).unwrap();
    buffer.as_mut_slice::<u32>().unwrap()[0] = 9;
    assert_eq!(buffer.as_slice::<u32>().unwrap(), [9, 1, 2, 3]);
    assert_eq!(
        buffer.as_slice::<[u8; 5]>(),
        Err(SliceError::PartialElement {
            bytes: 16,
            element: 5
        })
    );
    assert_eq!(
        buffer.as_slice::<()>(),
        Err(SliceError::PartialElement {
            bytes: 16,
            element: 0
        })
    );
    assert_eq!(host.stats().live, 16);
    drop(buffer);
    assert_eq!((host.stats().live, host.stats().peak_live), (0, 16));
}

#[test]
fn copies_must_cover_the_buffer() {
    let new = || Buffer::new(Host::new(), request(4, 1)).unwrap();
    assert_eq!(*new().copy_from(b"abcd").unwrap(), *b"abcd");
    assert_eq!(
        new().copy_from(b"abc").unwrap_err(),
        SliceError::Length { bytes: 4, given: 3 }
    );
}

#[test]
fn an_empty_buffer_owns_nothing_and_has_every_view() {
    let buffer = InitBuffer::zeroed(Host::new(), Request::EMPTY).unwrap();
    assert!(buffer.is_empty() && buffer.as_slice::<u64>().unwrap().is_empty());
    assert_eq!(buffer.as_buffer().allocator().stats().upstream_calls, 0);
}

#[test]
fn resizing_keeps_the_bytes_even_when_it_fails() {
    let host = Limit::new(Host::new(), 100);
    let mut buffer = Buffer::new(&host, request(8, 8))
        .unwrap()
        .fill(7u8)
        .unwrap()
        .into_buffer();
    assert_eq!(
        buffer.resize(99).unwrap_err().kind(),
        AllocErrorKind::OutOfMemory
    );
    buffer.resize(50).unwrap();
    buffer.resize(4).unwrap();
    // SAFETY: the first four bytes were filled, and each size since has covered them.
    assert_eq!(*unsafe { buffer.assume_init() }, [7; 4]);
    assert_eq!(host.available(), 100);
}

#[test]
fn the_host_cannot_zero_a_device() {
    let device = MockDevice::new(1024);
    let error = device.allocate_zeroed(request(8, 1)).unwrap_err();
    assert_eq!(
        (error.kind(), device.stats().upstream_calls),
        (AllocErrorKind::Unsupported, 0)
    );
}

#[test]
fn an_absurd_size_is_an_error() {
    assert!(
        Buffer::new(
            Host::new(),
            request(Request::MAX_SIZE, Request::MAX_ALIGNMENT)
        )
        .is_err()
    );
}
