//! Structs over stored JSON that another version, another tool or a person may have written. Reading one never
//! fails, and writing it back loses nothing: nulls, unknown fields and values of the wrong type are all kept.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{items, plain};

/// A field of such a struct. It dereferences to its value, or to the default if it is missing or has the wrong type.
#[derive(Clone, Default)]
pub struct Field<T> {
    value: T,
    written: Written,
}

/// What is written for a field.
#[derive(Clone, Default)]
enum Written {
    #[default]
    Nothing,
    Value,
    AsRead(Value),
}

pub trait FieldType: Default + Serialize {
    fn read(json: Value) -> Field<Self>;

    fn is_null(&self) -> bool {
        false
    }
}

impl<T: FieldType> Field<T> {
    /// A field that is left out of the JSON if it has the default value.
    pub fn omitting_default(value: T) -> Self
    where
        T: PartialEq,
    {
        if value == T::default() { Self::default() } else { value.into() }
    }

    /// For a small value, whose JSON is cheap to keep.
    pub fn parse(json: Value) -> Self
    where
        T: DeserializeOwned,
    {
        Self { value: T::deserialize(&json).unwrap_or_default(), written: Written::AsRead(json) }
    }

    pub fn wrong_type(json: Value) -> Self {
        Self { value: T::default(), written: Written::AsRead(json) }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.written, Written::Nothing)
    }

    /// Missing or null.
    pub fn is_null(&self) -> bool {
        match &self.written {
            Written::Nothing => true,
            Written::Value => self.value.is_null(),
            Written::AsRead(json) => json.is_null(),
        }
    }

    /// Null if it is missing.
    pub fn json(&self) -> Value {
        json!(self)
    }

    /// A list, an object or free-form JSON, to change in place. `None` if it is missing or has the wrong type.
    pub fn existing_mut(&mut self) -> Option<&mut T> {
        matches!(self.written, Written::Value).then_some(&mut self.value)
    }
}

impl<T> From<T> for Field<T> {
    fn from(value: T) -> Self {
        Self { value, written: Written::Value }
    }
}

impl<T> FromIterator<T> for Field<Vec<Field<T>>> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        entries.into_iter().map(Field::from).collect::<Vec<_>>().into()
    }
}

impl<T> Deref for Field<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// This sets the field, even if it was missing.
impl<T> DerefMut for Field<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.written = Written::Value;
        &mut self.value
    }
}

impl<T: Serialize> Serialize for Field<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.written {
            Written::Nothing => serializer.serialize_none(),
            Written::Value => self.value.serialize(serializer),
            Written::AsRead(json) => json.serialize(serializer),
        }
    }
}

/// As [`plain`] shows its JSON.
impl<T: FieldType> fmt::Display for Field<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&plain(&self.json()))
    }
}

/// Makes each of these types one that [`Field::parse`] reads.
macro_rules! parsed_by_serde {
    ($($name:ty),*) => {$(
        impl $crate::json::lenient::FieldType for $name {
            fn read(json: serde_json::Value) -> $crate::json::lenient::Field<Self> {
                $crate::json::lenient::Field::parse(json)
            }
        }
    )*};
}
pub(crate) use parsed_by_serde;

parsed_by_serde!(bool, u64, usize, String);

impl<T: DeserializeOwned + Serialize> FieldType for Option<T> {
    fn read(json: Value) -> Field<Self> {
        Field::parse(json)
    }

    fn is_null(&self) -> bool {
        self.is_none()
    }
}

/// A number among the words of a command line counts as its text.
impl FieldType for Vec<String> {
    fn read(json: Value) -> Field<Self> {
        Field { value: items(&json).map(plain).collect(), written: Written::AsRead(json) }
    }
}

impl FieldType for Value {
    fn read(json: Value) -> Field<Self> {
        json.into()
    }

    fn is_null(&self) -> bool {
        *self == Self::Null
    }
}

impl FieldType for Map<String, Value> {
    fn read(json: Value) -> Field<Self> {
        if let Value::Object(fields) = json { fields.into() } else { Field::wrong_type(json) }
    }
}

impl<T: FieldType> FieldType for Vec<Field<T>> {
    fn read(json: Value) -> Field<Self> {
        let Value::Array(entries) = json else { return Field::wrong_type(json) };
        entries.into_iter().map(T::read).collect::<Self>().into()
    }
}

impl<T: FieldType> FieldType for BTreeMap<String, Field<T>> {
    fn read(json: Value) -> Field<Self> {
        let Value::Object(entries) = json else { return Field::wrong_type(json) };
        entries.into_iter().map(|(name, entry)| (name, T::read(entry))).collect::<Self>().into()
    }
}

/// Declares structs in which each field of type `T` is a [`Field<T>`], with one more, `other`, for all the rest.
macro_rules! lenient_structs {
    ($($(#[$about:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Default, serde::Serialize)]
        pub struct $name {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Field::is_missing")]
                pub $field: Field<$type>,
            )*
            #[serde(flatten)]
            pub other: serde_json::Map<String, serde_json::Value>,
        }

        impl Extend<(String, serde_json::Value)> for $name {
            fn extend<I: IntoIterator<Item = (String, serde_json::Value)>>(&mut self, fields: I) {
                for (name, json) in fields {
                    match name.as_str() {
                        $(stringify!($field) => self.$field = FieldType::read(json),)*
                        _ => drop(self.other.insert(name, json)),
                    }
                }
            }
        }

        impl FieldType for $name {
            fn read(json: serde_json::Value) -> Field<Self> {
                let serde_json::Value::Object(fields) = json else { return Field::wrong_type(json) };
                let mut read = Self::default();
                read.extend(fields);
                read.into()
            }
        }
    )*};
}
pub(crate) use lenient_structs;

/// The default, if the JSON has another type.
pub fn from_json<T: FieldType>(json: Value) -> T {
    T::read(json).value
}
