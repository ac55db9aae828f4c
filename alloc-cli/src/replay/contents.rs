//! What a replay keeps in its buffers.

use alloc_core::{Allocator, Buffer, HostAddress, InitBuffer};

/// Writes a buffer after its allocation and reads it before its free. Each kind of memory has
/// its own way to do so. An error is the cause, in words.
pub(super) trait Contents<A: Allocator> {
    /// Whether `compare` can notice damage.
    const CHECKS: bool;

    /// A live buffer.
    type Filled;

    fn fill(&self, buffer: Buffer<A>, pattern: Pattern) -> Result<Self::Filled, String>;

    fn compare(&self, buffer: &Self::Filled, pattern: Pattern) -> Result<(), String>;
}

/// Leaves the bytes alone, so that only the allocator is timed.
pub(super) struct Untouched;

impl<A: Allocator> Contents<A> for Untouched {
    const CHECKS: bool = false;
    type Filled = Buffer<A>;

    fn fill(&self, buffer: Buffer<A>, _: Pattern) -> Result<Buffer<A>, String> {
        Ok(buffer)
    }

    fn compare(&self, _: &Buffer<A>, _: Pattern) -> Result<(), String> {
        Ok(())
    }
}

/// Writes and compares every byte of host memory.
pub(super) struct HostPattern;

impl<A: Allocator<Address = HostAddress>> Contents<A> for HostPattern {
    const CHECKS: bool = true;
    type Filled = InitBuffer<A>;

    fn fill(&self, buffer: Buffer<A>, pattern: Pattern) -> Result<InitBuffer<A>, String> {
        let mut buffer = buffer.fill(0u8).map_err(|error| error.to_string())?;
        pattern.write(&mut buffer);
        Ok(buffer)
    }

    fn compare(&self, buffer: &InitBuffer<A>, pattern: Pattern) -> Result<(), String> {
        pattern.compare(buffer)
    }
}

/// The bytes of one buffer: a word, repeated. No two buffers have the same word.
#[derive(Clone, Copy)]
pub(super) struct Pattern([u8; 8]);

impl Pattern {
    pub(super) fn of_buffer(index: usize) -> Self {
        // An odd factor maps distinct numbers to distinct words, and stirs every byte.
        Self(
            (index as u64 + 1)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .to_le_bytes(),
        )
    }

    pub(super) fn write(self, bytes: &mut [u8]) {
        let (words, tail) = bytes.as_chunks_mut();
        words.fill(self.0);
        tail.copy_from_slice(&self.0[..tail.len()]);
    }

    pub(super) fn compare(self, bytes: &[u8]) -> Result<(), String> {
        match self.first_difference(bytes) {
            Some(byte) => Err(format!("byte {byte} changed while the buffer was live")),
            None => Ok(()),
        }
    }

    fn first_difference(self, bytes: &[u8]) -> Option<usize> {
        // Bytes that begin with the word, and equal themselves a word later, repeat it.
        let (head, rest) = bytes.split_at(bytes.len().min(self.0.len()));
        if self.0.starts_with(head) && bytes.starts_with(rest) {
            return None;
        }
        let expected = self.0.iter().cycle();
        bytes.iter().zip(expected).position(|(a, b)| a != b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_changed_byte_is_found() {
        let pattern = Pattern::of_buffer(0);
        for length in 1..30 {
            let mut bytes = vec![0; length];
            pattern.write(&mut bytes);
            assert_eq!(pattern.first_difference(&bytes), None);
            assert_eq!(Pattern::of_buffer(1).first_difference(&bytes), Some(0));
            for place in 0..length {
                bytes[place] ^= 1;
                assert_eq!(pattern.first_difference(&bytes), Some(place));
                bytes[place] ^= 1;
            }
        }
    }
}
