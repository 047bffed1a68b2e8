//! What `llm.transcript` returns.

use std::path::Path;

use mlua::{Lua, MetaMethod, Table, UserData, UserDataMethods, UserDataRef, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::llm::{Llm, parse_request, reply_table};
use crate::bridge::context::Context;
use crate::bridge::{from_json, options, to_json};
use crate::chat::Message;
use crate::difference;
use crate::error::{Error, Result};
use crate::providers::recording::{Opening, Recording, Turn};
use crate::store::in_flight::Served;
use crate::store::transcript;

pub async fn open(_: Lua, path: String) -> Result<Transcript> {
    Ok(Transcript(Some(transcript::Transcript::open(path).await?)))
}

pub fn conversation(lua: &Lua, path: String) -> Result<Value> {
    let recording = Recording::read(&path)?.ok_or_else(|| Error::item(format!("{path} is empty")))?;
    Context::of(lua).resumes(&path);
    from_json::data(lua, &recording.conversation())
}

pub struct Transcript(Option<transcript::Transcript>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    kind: String,
    payload: Json,
}

impl UserData for Transcript {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("begin", |lua, this, (model, request, meta): (UserDataRef<Llm>, Table, Value)| {
            Ok(this.begin(lua, &model, &request, &meta)?)
        });
        methods.add_method_mut("append_reply", |lua, this, (turn, reply): (u64, Table)| {
            Ok(this.append_reply(lua, turn, &reply)?)
        });
        methods.add_method_mut("append", |lua, this, options::List(rows): options::List<Value>| {
            let rows =
                rows.iter().map(|row| options::from_json(to_json::convert(lua, row)?)).collect::<Result<Vec<Row>>>()?;
            Ok(this.file()?.append(rows.into_iter().map(|row| (row.kind, row.payload)))?)
        });
        methods.add_meta_method_mut(MetaMethod::Close, |_, this, _: Value| {
            this.0 = None;
            Ok(())
        });
    }
}

impl Transcript {
    fn file(&mut self) -> Result<&mut transcript::Transcript> {
        self.0.as_mut().ok_or_else(|| Error::item("the transcript has been closed"))
    }

    fn begin(&mut self, lua: &Lua, model: &Llm, request: &Table, meta: &Value) -> Result<Vec<Table>> {
        let (file, request) = (self.file()?, parse_request(lua, model.provider.spec.vendor, request, &["on_text"])?);
        // One with no turn holds nothing that was paid for, such as after a mistyped model.
        let Some(recording) = Recording::read(&file.path)?.filter(|recording| !recording.turns.is_empty()) else {
            file.clear()?;
            let mut payload =
                json!({ "run_id": Path::new(&file.path).file_stem().unwrap_or_default().to_string_lossy() });
            let meta: serde_json::Map<_, _> = options::parse(lua, meta).map_err(|error| error.within("meta"))?;
            let opening = json!(Opening::of(&model.provider, &request));
            for (name, value) in meta.iter().chain(opening.as_object().into_iter().flatten()) {
                payload[name] = value.clone();
            }
            return file.append([("run_meta".into(), payload)]).map(|()| Vec::new());
        };
        let [recorded, asked] = recording.beside(0, &model.provider, &request);
        if recorded != asked {
            let places = difference::describe(&recorded, &asked);
            return Err(Error::item(format!(
                "{} holds another episode; delete it or name another file. It differs in{places}",
                file.path
            )));
        }
        let (context, address) = (Context::of(lua), model.provider.address());
        if let Some(other) = recording.opening.endpoint.filter(|recorded| *recorded != address) {
            context.warn_once(format!("transcripts made with {other} are taken up with {address}"));
        }
        let recorded_turn = |mut turn: Turn| {
            let key = model.provider.count_recorded(&mut turn.reply, &request, &model.order(&context)?);
            context.recorder().note_call(key, Served::Cached);
            context.note_reply(&turn.reply);
            turn.reply.check(&request)?;
            let Value::Table(table) = from_json::data(lua, &json!(turn))? else {
                unreachable!("a struct becomes a table")
            };
            table.set("reply", reply_table(lua, &turn.reply)?)?;
            Ok(table)
        };
        recording.turns.into_iter().map(recorded_turn).collect()
    }

    fn append_reply(&mut self, lua: &Lua, turn: u64, reply: &Table) -> Result<()> {
        let field = |name: &str| to_json::convert(lua, &reply.get(name)?);
        let mut message: Message = options::from_json(field("message")?)?;
        message.settle()?;
        let raw = message.raw.map_or_else(|| field("raw"), Ok)?;
        self.file()?.append([
            (
                "assistant_message".into(),
                json!({ "turn": turn, "stop_reason": field("stop_reason")?, "raw": raw, "key": field("key")? }),
            ),
            ("usage".into(), json!({ "turn": turn, "usage": field("usage")? })),
        ])
    }
}
