//! Which rows of two runs are of the same item. They are paired by their items' content first, and then by id.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use serde_json::{Map, Value};

use super::provenance::ProvenanceDiff;
use super::rows::{Row, Rows};
use crate::json::plain;
use crate::metrics::paired::Pair;
use crate::runs::fingerprints::{Fingerprint, is_prose};
use crate::runs::stored::StoredRun;
use crate::terminal::counted;

pub struct Pairing {
    /// Positions in the two runs, in the order of the second.
    pub pairs: Vec<[usize; 2]>,
    /// What a reader should know of how they were found.
    pub note: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ids {
    /// The rows have their positions.
    Absent,
    /// The items have ids, which run 1, 2, 3 and so on.
    Numbered,
    Names,
}

/// The pairs so far.
#[derive(Clone)]
struct Matcher<'a> {
    rows: &'a [Rows; 2],
    /// For each row of the second run.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Matcher<'a> {
    /// Pairs rows that are still unpaired and have the same key, in order, if they `fit`.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Row) -> Option<K>, fit: impl Fn([&Row; 2]) -> bool) {
        let [first, second] = self.rows;
        let mut waiting = HashMap::<K, VecDeque<usize>>::new();
        for (position, row) in first.all.iter().enumerate().filter(|(position, _)| !self.is_taken[*position]) {
            key(row).into_iter().for_each(|key| waiting.entry(key).or_default().push_back(position));
        }
        for (partner, row) in self.partners.iter_mut().zip(&second.all).filter(|(partner, _)| partner.is_none()) {
            *partner =
                key(row).and_then(|key| waiting.get_mut(&key)?.pop_front()).filter(|own| fit([&first.all[*own], row]));
            partner.iter().for_each(|position| self.is_taken[*position] = true);
        }
    }

    fn pair_all_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Row) -> Option<K>) {
        self.pair_by(key, |_| true);
    }

    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        self.partners.iter().enumerate().filter_map(|(position, partner)| Some([(*partner)?, position]))
    }

    /// Like `pair_by_rows` and `pair_by_content`, it returns the note for the reader, if there is one.
    fn pair_by_id(&mut self) -> Option<String> {
        self.pair_all_by(id);
        let mut ids = HashSet::new();
        let repeated = self.pairs().filter(|[_, b]| !ids.insert(id(&self.rows[1].all[*b]))).count();
        let rows = counted(repeated, "row");
        (repeated > 0).then(|| format!("an earlier row's id comes again in {rows}; those are paired in order"))
    }

    /// Pairs items that have come to another place, and says whether the ids are of no use for the rest.
    fn pair_reordered(&mut self, ids: Ids, is_stated: bool, are_distinctive: bool) -> bool {
        let before = self.clone();
        let (items, texts) = (repeated(self.rows, |item| [&item.item]), repeated(self.rows, |item| [&item.texts]));
        let pairs_duplicates = is_stated || ids == Ids::Absent && are_distinctive;
        self.pair_all_by(|row| Some(&row.item.as_ref()?.item).filter(|item| pairs_duplicates || !items.contains(item)));
        // A corrected label, or a line number, makes no other item.
        let is_own = |own: &&Vec<String>| !is_stated && !own.is_empty() && !texts.contains(own);
        self.pair_all_by(|row| Some(&row.item.as_ref()?.texts).filter(is_own));
        let reordered = self.pairs().filter(|[a, b]| id(&self.rows[0].all[*a]) != id(&self.rows[1].all[*b])).count();
        let unpaired = self.rows[0].all.len().min(self.rows[1].all.len()) - before.pairs().count();
        // A few items may be alike by chance, which is no reason to doubt their ids.
        if ids != Ids::Absent && !is_stated && 2 * reordered < unpaired {
            *self = before;
            return false;
        }
        reordered > 0 || is_stated
    }

    /// For a run that kept no fingerprints, and whose ids tell nothing.
    fn pair_by_rows(&mut self, may_share_items: bool) -> Option<String> {
        if !may_share_items || self.rows.iter().any(|rows| rows.all.is_empty()) {
            return None;
        }
        let Some(name) = identifying_field(self.rows) else {
            return Some("neither their ids nor a text tell which rows are of the same item".into());
        };
        self.pair_all_by(|row| prose_fields(row).get(&name).map(plain));
        Some(format!("the ids do not tell which rows are of the same item, so '{name}' does"))
    }

    /// From the strictest match to the loosest.
    fn pair_by_content(&mut self, ids: Ids, is_stated: bool, has_same_source: bool) -> Option<String> {
        self.pair_all_by(|row| Some((id(row), &row.item.as_ref()?.item)));
        let [a, b] = self.rows.each_ref().map(|rows| &rows.all);
        // Items such as a label and a guess are mostly like many others.
        let duplicates = repeated(self.rows, |item| [&item.item]);
        let are_distinctive =
            2 * b.iter().flat_map(|row| &row.item).filter(|item| duplicates.contains(&item.item)).count() <= b.len();
        if !self.pair_reordered(ids, is_stated, are_distinctive) {
            // Two data sets may both call their items test-1, test-2 and so on.
            let may_be_other_items = self.pairs().next().is_none() && self.rows.iter().all(Rows::end_in_counts);
            if ids == Ids::Names && !may_be_other_items {
                return self.pair_by_id();
            }
            let common = repeated(self.rows, |item| &item.texts);
            let are_as_many = a.len() == b.len();
            let fit = |rows: [&Row; 2]| {
                let [Some(a), Some(b)] = rows.map(|row| row.item.as_ref()) else { return false };
                let share_text = a.texts.iter().any(|text| b.texts.contains(text) && !common.contains(text));
                match ids {
                    // `items` may word a prompt in another way.
                    Ids::Absent => {
                        has_same_source && share_text || !are_distinctive && are_as_many && a.texts == b.texts
                    }
                    _ => has_same_source || share_text || a.texts.is_empty() || b.texts.is_empty(),
                }
            };
            self.pair_by(id, fit);
        }
        let remedy = "if they should, say what makes an item with the experiment's `pair_by`, such as \"id\"";
        self.pairs().next().is_none().then(|| format!("the runs have no item in common; {remedy}"))
    }
}

/// The id 7 and the id "7" are one.
fn id(row: &Row) -> Option<String> {
    Some(plain(&row.id))
}

/// The keys that several items of one run have.
fn repeated<'a, K: Hash + Eq + Copy, Keys: IntoIterator<Item = K>>(
    rows: &'a [Rows; 2],
    keys: impl Fn(&'a Fingerprint) -> Keys,
) -> HashSet<K> {
    let of_run = |rows: &'a Rows| {
        let mut seen = HashSet::new();
        rows.all.iter().flat_map(|row| &row.item).flat_map(&keys).filter(move |key| !seen.insert(*key))
    };
    rows.iter().flat_map(of_run).collect()
}

/// For runs that kept no fingerprints: the field of prose in which most of their rows agree.
fn identifying_field(rows: &[Rows; 2]) -> Option<String> {
    let [first, second] = rows.each_ref().map(|rows| {
        let mut texts = HashMap::<String, HashSet<String>>::new();
        for (name, text) in rows.all.iter().flat_map(prose_fields) {
            texts.entry(name).or_default().insert(plain(&text));
        }
        texts
    });
    let shared = |(name, texts): (String, HashSet<String>)| {
        let lengths: Vec<usize> = texts.intersection(second.get(&name)?).map(String::len).collect();
        Some((lengths.len(), lengths.iter().sum::<usize>(), name))
    };
    first.into_iter().filter_map(shared).max().map(|(.., name)| name)
}

fn prose_fields(row: &Row) -> Map<String, Value> {
    let mut fields: Map<String, Value> = serde_json::from_str(&row.text).unwrap_or_default();
    fields.retain(|name, value| name != "error" && value.as_str().is_some_and(is_prose));
    fields
}

impl Pairing {
    pub fn of(runs: [&StoredRun; 2], rows: &[Rows; 2], cause: &ProvenanceDiff) -> Self {
        let mut matcher =
            Matcher { rows, partners: vec![None; rows[1].all.len()], is_taken: vec![false; rows[0].all.len()] };
        let has_same_data = runs[0].has_same_data_as(runs[1]);
        let are_numbered = rows.iter().all(Rows::are_numbered);
        let have_ids = rows.iter().all(|rows| rows.all.iter().flat_map(|row| &row.item).any(|item| item.has_id));
        let [a, b] = rows.each_ref().map(|rows| rows.all.first().and_then(|row| row.item.as_ref()));
        let note = if let Some((a, _)) = a.zip(b).filter(|(a, b)| a.is_stated == b.is_stated) {
            // A script that reads no file has its items in its Lua.
            let has_same_source = has_same_data && (runs[0].data_inputs().next().is_some() || cause.lua.is_empty());
            let ids = match (have_ids, are_numbered) {
                (false, _) => Ids::Absent,
                (true, true) => Ids::Numbered,
                (true, false) => Ids::Names,
            };
            matcher.pair_by_content(ids, a.is_stated, has_same_source)
        } else {
            let [a, b] = runs.map(|run| (run.payload().items.json(), run.provenance().limit.json()));
            let has_other_items = !has_same_data || a.0 != b.0 && a.1 == b.1;
            let note = if are_numbered && has_other_items { None } else { matcher.pair_by_id() };
            if matcher.pairs().next().is_none() { matcher.pair_by_rows(are_numbered || has_same_data) } else { note }
        };
        Self { pairs: matcher.pairs().collect(), note }
    }

    /// Each pair with what it is resampled in: itself, or its group.
    pub fn with_units(&self, rows: &[Rows; 2]) -> Vec<Pair> {
        let (mut groups, mut units) = (HashMap::new(), 0..);
        let with_unit = |pair: &[usize; 2]| {
            let unit = match rows[1].all[pair[1]].group.as_ref().or(rows[0].all[pair[0]].group.as_ref()) {
                Some(group) => *groups.entry(group).or_insert_with(|| units.next()),
                None => units.next(),
            };
            Some(Pair { rows: *pair, unit: unit? })
        };
        self.pairs.iter().filter_map(with_unit).collect()
    }
}
