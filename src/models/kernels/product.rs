//! The matrix product in floats, on weights that were packed once.

use std::cell::Cell;

use pulp::Simd;

use super::finish::Finish;
use super::operands::{Line, Panels, STEP, Step, Tiles, View, panel_width};

/// Inputs summed in one pass, so that a panel and a block of rows stay in the level-2 cache.
const DEPTH: usize = 768;
/// A multiple of every tile's rows.
pub const TALLEST_TILE: usize = 12;
/// Rows that pass over a panel while it is in cache.
pub const BLOCK_ROWS: usize = 8 * TALLEST_TILE;

/// Evaluates `$body` with `$rows` as the rows of a tile, whose sums fill most registers and spill none.
macro_rules! with_tile_rows {
    ($simd:ty, $rows:ident => $body:expr) => {
        if const { <$simd>::REGISTER_COUNT >= 32 } {
            const $rows: usize = 12;
            $body
        } else {
            const $rows: usize = 6;
            $body
        }
    };
}
pub(super) use with_tile_rows;

thread_local! {
    /// Kept between products, because new memory would have to be cleared.
    static SPARE_TILES: Cell<Tiles> = Cell::default();
}

/// Writes `left × right` to `out`.
#[inline(always)]
pub fn multiply<S: Simd, const ROWS: usize>(simd: S, left: View, right: &Panels, out: &mut [f32], finish: Finish) {
    assert_eq!(left.columns, right.inputs);
    let (width, inputs, outputs) = (panel_width::<S>(), right.inputs, right.outputs);
    let depth = inputs.div_ceil(inputs.div_ceil(DEPTH)).next_multiple_of(STEP);
    let mut tiles = SPARE_TILES.take();
    for first in (0..inputs).step_by(depth) {
        let end = inputs.min(first + depth);
        let finish = if end == inputs { finish } else { Finish::default() };
        tiles.pack::<ROWS>(left.part(0..left.rows, first..end));
        for column in (0..outputs).step_by(width) {
            let whole = right.panel::<S>(column / width);
            let panel = &whole[first..];
            // Weights come from main memory, so the tiles of one panel fetch the next between them.
            let mut upcoming = panel.as_ptr().wrapping_add(whole.len()).cast();
            for top in (0..left.rows).step_by(ROWS) {
                let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
                for (step, lines) in tiles.tile::<ROWS>(top / ROWS).iter().zip(panel.as_chunks().0) {
                    prefetch(&mut upcoming, size_of_val(lines) * ROWS / BLOCK_ROWS);
                    add_step(simd, &mut sums, step, lines);
                }
                finish.store(simd, sums, out, outputs, [top, column], first > 0);
            }
        }
    }
    SPARE_TILES.set(tiles);
}

/// Adds one tile times one panel to `sums`.
#[inline(always)]
pub fn add_tile<S: Simd, const ROWS: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    tile: &[Step<ROWS>],
    panel: &[Line<S>],
) {
    for (step, lines) in tile.iter().zip(panel.as_chunks().0) {
        add_step(simd, sums, step, lines);
    }
}

#[inline(always)]
fn add_step<S: Simd, const ROWS: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    step: &Step<ROWS>,
    lines: &[Line<S>; STEP],
) {
    // Written out, because the compiler keeps a loop this long, and with it the sums in memory.
    add_input::<S, ROWS, 0>(simd, sums, step, lines);
    add_input::<S, ROWS, 1>(simd, sums, step, lines);
    add_input::<S, ROWS, 2>(simd, sums, step, lines);
    add_input::<S, ROWS, 3>(simd, sums, step, lines);
}

#[inline(always)]
fn add_input<S: Simd, const ROWS: usize, const INPUT: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    step: &Step<ROWS>,
    lines: &[Line<S>; STEP],
) {
    for row in 0..ROWS {
        add_scaled(simd, &mut sums[row], lines[INPUT], step[row][INPUT]);
    }
}

#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sums: &mut Line<S>, line: Line<S>, scale: f32) {
    let scale = simd.splat_f32s(scale);
    *sums = [simd.mul_add_e_f32s(scale, line[0], sums[0]), simd.mul_add_e_f32s(scale, line[1], sums[1])];
}

/// Asks for the next `bytes`, and moves past them.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch(upcoming: &mut *const u8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..bytes.div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: a prefetch is a hint. It reads nothing and cannot fault, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(upcoming.wrapping_add(line * 64).cast()) };
    }
    *upcoming = upcoming.wrapping_add(bytes);
}
