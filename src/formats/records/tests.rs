use proptest::prelude::*;
use serde_json::json;

use super::*;

fn read(bytes: Vec<u8>, path: &str, fields: &[&str]) -> Result<Vec<Record>> {
    let options = Options { fields: fields.iter().map(|name| name.to_string()).collect(), ..Options::default() };
    let mut reader = Reader::new(Box::new(Cursor::new(bytes)), path, options)?;
    std::iter::from_fn(|| reader.next().transpose()).collect()
}

fn values(records: Vec<Record>) -> Vec<Value> {
    records.into_iter().map(|record| record.fields.into()).collect()
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn any_text_gives_rows_on_its_lines_or_an_error_that_names_the_file(
        text in r#"(claim|id|é|NaN|TRUE|[\[\]{}",;\t\r\n: 10.e'-]){0,30}"#,
        path in "f\\.(csv|tsv|json|txt)",
        fields in prop::sample::subsequence(vec!["claim"], 0..=1),
    ) {
        match read(text.clone().into_bytes(), &path, &fields) {
            Ok(rows) => prop_assert!(rows.is_sorted_by_key(|row| row.line) && rows.len() <= text.len()),
            Err(error) => prop_assert!(error.message.starts_with(&path)),
        }
    }

    #[test]
    fn a_sheet_that_was_written_reads_back(
        rows in prop::collection::vec((r#"[a=+@'"-][a-z",;\t\n é=']{0,12}[z"]"#, -1e9..1e9, any::<i32>(), any::<bool>()), 1..6),
        columns in prop::sample::subsequence(vec!["id", "p", "n", "ok"], 0..=4),
        place in 0..5usize,
        name in "f\\.(csv|tsv)",
    ) {
        let mut columns: Vec<String> = columns.into_iter().map(String::from).collect();
        columns.insert(place.min(columns.len()), "said".into());
        let row = |(said, p, n, ok): &(String, f64, i32, bool)| {
            let all = json!({ "id": "7", "said": said, "p": p, "n": n, "ok": ok });
            columns.iter().map(|name| (name, all[name].clone())).collect::<Value>()
        };
        let (rows, folder): (Vec<Value>, _) = (rows.iter().map(row).collect(), tempfile::tempdir().unwrap());
        let (from, to) = (folder.path().join("rows.jsonl"), folder.path().join(name));
        std::fs::write(&from, rows.iter().map(jsonl::line_of).collect::<String>()).unwrap();
        writing::copy(&from, &to, &columns).unwrap();
        let mut reader = Reader::new(text::open(&to).unwrap(), &to.to_string_lossy(), Options::default()).unwrap();
        prop_assert_eq!(values(std::iter::from_fn(|| reader.next().unwrap()).collect()), rows);
    }

    #[test]
    fn a_tsv_joined_on_tabs_keeps_its_texts_or_is_refused(
        texts in prop::collection::vec(r#""?[a-z]{1,3}(,? "?[a-z]{1,3}){0,2}"?"#, 1..6),
    ) {
        let lines: String = texts.iter().map(|text| format!("7\t{text}\tyes\n")).collect();
        match read(format!("id\tsaid\tlabel\n{lines}").into_bytes(), "f.tsv", &[]) {
            Ok(rows) => prop_assert_eq!(rows.iter().map(|row| &row.fields["said"]).collect::<Vec<_>>(), texts.iter().collect::<Vec<_>>()),
            Err(error) => prop_assert!(error.message.contains("quotation marks")),
        }
    }

    #[test]
    fn nan_in_a_string_stays_beside_one_that_is_a_value(text in r#"(NaN|-Infinity|["\\ a]){0,8}"#) {
        let line = format!("{{\"said\": {}, \"p\": NaN}}", json!(text));
        prop_assert_eq!(values(read(line.into_bytes(), "f.jsonl", &[]).unwrap()), [json!({ "said": text, "p": null })]);
    }
}
