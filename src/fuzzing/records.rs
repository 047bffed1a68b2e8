use std::io::Cursor;

use crate::formats::records::{Options, Reader};

/// Under any name, a file gives rows on its own lines, or an error that names it.
pub fn records(bytes: &[u8]) {
    let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    let known = ["claim".to_owned()];
    for (path, fields) in [("f.csv", &known[..]), ("f.csv", &[]), ("f.tsv", &[]), ("f.json", &known), ("f.txt", &known)]
    {
        let options = Options { fields: fields.to_vec(), ..Options::default() };
        let read = Reader::new(Box::new(Cursor::new(bytes.to_vec())), path, options)
            .and_then(|mut reader| std::iter::from_fn(|| reader.next().transpose()).collect::<Result<Vec<_>, _>>());
        match read {
            Ok(rows) => {
                assert!(rows.is_sorted_by_key(|row| row.line));
                assert!(rows.iter().all(|row| (1..=lines).contains(&row.line)));
            }
            Err(error) => assert!(error.message.starts_with(path), "{error}"),
        }
    }
}
