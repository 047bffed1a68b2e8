//! Hands a transcript's turns to the episode that goes on from it.
//!
//! If its tools may have changed, the episode gets one reply at a time without its results. It gets the next only
//! when it has made the same steps again, so no reply follows a result that it did not answer.

use std::collections::VecDeque;

use mlua::{Lua, Table, Value};
use serde_json::{Value as Json, json};

use super::llm::{Llm, draws, reply_table};
use crate::bridge::context::Context;
use crate::bridge::from_json;
use crate::cache::in_flight::Served;
use crate::chat::Request;
use crate::error::Result;
use crate::providers::DrawSeries;
use crate::providers::recording::{Recording, Step, Turn};
use crate::secrets;

pub struct RecordedTurns {
    /// The list that the episode reads.
    pub given: Table,
    /// Of the turn that was given last, those that the episode has yet to make again.
    steps: VecDeque<Step>,
    later: VecDeque<(Turn, Option<DrawSeries>)>,
    last_error: Option<Json>,
    is_trusted: bool,
    path: String,
    model: Llm,
    request: Request,
}

pub enum Comparison {
    /// The file has these rows, and others after them.
    MoreToCome,
    /// The rows that are left belong at the file's end.
    AtEnd,
    /// They belong in place of all that follows so many lines.
    Differs { lines_before: usize },
}

/// As it would be read back from the file.
fn is_same(recorded: &Json, new: &Json) -> bool {
    serde_json::from_str::<Json>(&secrets::hidden_json(new).to_string())
        .is_ok_and(|new| new == *secrets::hidden_json(recorded))
}

impl RecordedTurns {
    pub fn new(
        lua: &Lua,
        recording: Recording,
        path: String,
        model: Llm,
        request: Request,
        is_trusted: bool,
    ) -> Result<Self> {
        let task = Context::of(lua).task.borrow().clone();
        let series =
            |turns| DrawSeries::of(&task.place.name, &model.provider, &request, &recording.messages_after(turns));
        let series: Vec<_> = (0..recording.turns.len()).map(series).collect();
        let later = recording.turns.into_iter().zip(series).collect();
        let (given, steps, last_error) = (lua.create_table()?, VecDeque::new(), recording.last_error);
        let mut turns = Self { given, steps, later, last_error, is_trusted, path, model, request };
        turns.give(lua).map(|()| turns)
    }

    /// As many as may be given now.
    fn give(&mut self, lua: &Lua) -> Result<()> {
        let context = Context::of(lua);
        while self.steps.is_empty()
            && let Some((mut turn, series)) = self.later.pop_front()
        {
            if !self.is_trusted {
                self.steps = turn.take_steps().into();
            }
            let billing = self.model.billing(&context)?;
            let key = self.model.provider.count_recorded(&mut turn.reply, &self.path, &self.request, &billing)?;
            series.into_iter().for_each(|series| draws(lua).count(series));
            context.recorder().note_call(key, Served::Cached);
            context.note_reply(&turn.reply);
            turn.reply.check(&self.request)?;
            let Value::Table(table) = from_json::data(lua, &json!(turn))? else {
                unreachable!("a struct becomes a table")
            };
            table.set("reply", reply_table(lua, &turn.reply)?)?;
            self.given.raw_push(table)?;
        }
        Ok(())
    }

    /// Holds rows that the episode is about to write against the file's, and takes out those that it has.
    pub fn compare(&mut self, lua: &Lua, rows: &mut Vec<(String, Json)>) -> Result<Comparison> {
        let Some(next) = self.steps.front() else {
            let last_error = self.last_error.as_ref().filter(|error| error["failed"] != true);
            rows.retain(|(kind, payload)| !(kind == "error" && last_error.is_some_and(|own| is_same(own, payload))));
            if !rows.is_empty() {
                self.last_error = None;
            }
            return Ok(Comparison::AtEnd);
        };
        // An episode that stops sooner than the recorded one does not contradict it.
        let stops_sooner = |kind: &str| kind == "error" && !next.kind.starts_with("final");
        let (lines_before, mut known_rows) = (next.lines_before, 0);
        if rows.iter().all(|(kind, _)| stops_sooner(kind)) {
            return Ok(Comparison::MoreToCome);
        }
        for (index, (kind, payload)) in rows.iter().enumerate().filter(|(_, (kind, _))| kind != "tool_call") {
            match self.steps.pop_front() {
                Some(step) if step.kind == *kind && is_same(&step.payload, payload) => known_rows = index + 1,
                None if self.later.is_empty() => break,
                _ => {
                    (self.steps, self.later, self.last_error) = Default::default();
                    return Ok(Comparison::Differs { lines_before });
                }
            }
        }
        rows.drain(..known_rows);
        self.give(lua)?;
        Ok(if self.steps.is_empty() { Comparison::AtEnd } else { Comparison::MoreToCome })
    }
}
