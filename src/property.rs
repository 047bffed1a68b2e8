//! Shared settings of the property tests.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
