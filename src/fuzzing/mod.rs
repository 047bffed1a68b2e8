//! What must hold of our parsers for any bytes. `tests/fuzz/` hunts for bytes that break it, and the tests replay
//! `tests/fuzz/inputs/`.

mod ledger;
mod records;
mod sno;
mod streams;
mod tensors;

pub use self::ledger::ledger;
pub use self::records::records;
pub use self::sno::sno;
pub use self::streams::streams;
pub use self::tensors::tensors;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn replay(target: &str, check: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/inputs").join(target);
        let inputs: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!inputs.is_empty());
        for path in inputs {
            println!("{}", path.display());
            check(&fs::read(path).unwrap());
        }
    }

    #[test]
    fn kept_inputs_hold() {
        replay("ledger", super::ledger);
        replay("records", super::records);
        replay("sno", super::sno);
        replay("streams", super::streams);
        replay("tensors", super::tensors);
    }
}
