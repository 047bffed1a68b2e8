//! DeBERTa's relative positions: which row of the position table each distance between tokens has.

#[derive(Clone, Copy, Debug)]
pub struct Buckets {
    pub count: i64,
    pub max_distance: usize,
}

impl Buckets {
    pub fn table_rows(self) -> usize {
        2 * self.count as usize
    }

    /// For each query − key in a sequence, from −(tokens − 1) up.
    pub fn row_by_distance(self, tokens: usize) -> Vec<u32> {
        let farthest = tokens as i64 - 1;
        (-farthest..=farthest).map(|distance| self.row(distance)).collect()
    }

    /// Near distances have a row each, far ones share rows on a log scale. In f32, as in PyTorch,
    /// because the rounding decides the row.
    fn row(self, distance: i64) -> u32 {
        let near = self.count / 2;
        let bucket = if distance.abs() <= near {
            distance
        } else {
            let reach =
                (distance.abs() as f32 / near as f32).ln() / ((self.max_distance - 1) as f32 / near as f32).ln();
            distance.signum() * ((reach * (near - 1) as f32).ceil() as i64 + near)
        };
        (bucket + self.count).clamp(0, 2 * self.count - 1) as u32
    }
}
