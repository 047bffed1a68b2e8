//! The native vector. Wherever one is taken, a list of numbers will do.

use std::ops::Deref;
use std::rc::Rc;

use mlua::{FromLua, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};

use crate::bridge::errors;
use crate::bridge::options::List;
use crate::error::Error;
use crate::metrics::geometry;

#[derive(Clone)]
pub struct Vector {
    values: Rc<[f64]>,
    /// The text behind it was cut to the model's length.
    truncated: bool,
}

impl Vector {
    pub fn new(values: impl IntoIterator<Item = f64>, truncated: bool) -> Self {
        Self { values: values.into_iter().collect(), truncated }
    }
}

impl Deref for Vector {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}

impl AsRef<[f64]> for Vector {
    fn as_ref(&self) -> &[f64] {
        self
    }
}

impl FromLua for Vector {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match &value {
            Value::UserData(object) if object.is::<Self>() => Ok(Self::clone(&*object.borrow()?)),
            Value::Table(_) => match List::<f64>::from_lua(value, lua)?.0 {
                values if values.is_empty() => {
                    Err(Error::item("expected a vector, got a table with no numbers").into())
                }
                values if values.iter().all(|x| x.is_finite()) => Ok(Self::new(values, false)),
                _ => Err(Error::item("a vector cannot hold NaN or infinity").into()),
            },
            other => Err(errors::expected("a vector or a list of numbers", other).into()),
        }
    }
}

impl UserData for Vector {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("truncated", |_, vector| Ok(vector.truncated));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("cosine", |_, vector, other: Self| Ok(geometry::cosine(vector, &other)?));
        methods.add_method("dot", |_, vector, other: Self| Ok(geometry::dot(vector, &other)?));
        methods.add_method("norm", |_, vector, ()| Ok(geometry::norm(vector)));
        methods.add_method("totable", |_, vector, ()| Ok(vector.to_vec()));
        methods.add_meta_method("__tojson", |_, vector, ()| Ok(vector.to_vec()));
        methods.add_meta_method(MetaMethod::Len, |_, vector, ()| Ok(vector.len()));
        methods.add_meta_method(MetaMethod::Index, |_, vector, key: Value| {
            Ok(key.as_usize().and_then(|position| vector.get(position.checked_sub(1)?).copied()))
        });
        methods.add_meta_method(MetaMethod::ToString, |_, vector, ()| {
            let start: Vec<String> = vector.iter().take(4).map(|x| format!("{x:.4}")).collect();
            let rest = if vector.len() > start.len() { ", ..." } else { "" };
            let cut = if vector.truncated { ", truncated" } else { "" };
            Ok(format!("vector({}{cut}) [{}{rest}]", vector.len(), start.join(", ")))
        });
    }
}
