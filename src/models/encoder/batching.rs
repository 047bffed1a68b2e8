//! Splitting a step's sequences into batches, each a list of their indices.

use std::cmp::Reverse;

fn longest_first(lengths: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    order.sort_by_key(|index| Reverse(lengths[*index]));
    order
}

/// Up to `count` batches with about the same tokens, so that threads seldom wait for each other.
pub fn even(lengths: &[usize], count: usize) -> Vec<Vec<usize>> {
    let mut batches = vec![(0, Vec::new()); count.min(lengths.len())];
    for index in longest_first(lengths) {
        let (tokens, batch) = batches.iter_mut().min_by_key(|(tokens, _)| *tokens).expect("there is a batch");
        *tokens += lengths[index];
        batch.push(index);
    }
    batches.into_iter().map(|(_, batch)| batch).collect()
}

/// Batches of like lengths that stay within `budget` tokens when padded to their longest.
pub fn by_length(lengths: &[usize], budget: usize) -> Vec<Vec<usize>> {
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for index in longest_first(lengths) {
        match batches.last_mut() {
            Some(batch) if (batch.len() + 1) * lengths[batch[0]] <= budget => batch.push(index),
            _ => batches.push(vec![index]),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_get_even_shares() {
        assert_eq!(even(&[10, 50, 20, 20], 2), [vec![1], vec![2, 3, 0]]);
        assert_eq!(even(&[7], 4), [[0]]);
    }

    #[test]
    fn padding_counts_against_the_budget_and_a_longer_sequence_goes_alone() {
        assert_eq!(by_length(&[10, 50, 120, 20, 20, 30], 100), [vec![2], vec![1, 5], vec![3, 4, 0]]);
    }
}
