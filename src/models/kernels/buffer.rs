//! Reusable memory that starts a cache line. A vector that straddles two lines costs two loads.

use std::ops::{Deref, DerefMut, Range};

use rayon::prelude::*;

const LINE_BYTES: usize = 64;
/// Fewer numbers than this are not worth handing to another thread.
pub const TASK_NUMBERS: usize = 1 << 15;

/// Memory that is new to the process takes long to clear, so all threads do that.
pub fn zeros(length: usize) -> Vec<f32> {
    if length < 4 * TASK_NUMBERS {
        return vec![0.0; length];
    }
    rayon::iter::repeat_n(0.0, length).with_min_len(TASK_NUMBERS).collect()
}

#[derive(Default)]
pub struct Buffer<T> {
    data: Vec<T>,
    used: Range<usize>,
}

impl<T: Copy + Default> Buffer<T> {
    /// The numbers are whatever an earlier use left, and zero at the first.
    pub fn resized(&mut self, length: usize) -> &mut [T] {
        let needed = length + LINE_BYTES / size_of::<T>();
        if self.data.len() < needed {
            self.data = vec![T::default(); needed];
        }
        let start = self.data.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        self.used = start..start + length;
        &mut self.data[self.used.clone()]
    }
}

/// A copy lies elsewhere, so it must find its own start.
impl<T: Copy + Default> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.resized(self.len()).copy_from_slice(self);
        copy
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.data[self.used.clone()]
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.data[self.used.clone()]
    }
}
