//! Takes a record's cells from one JSON value.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::find_given;
use super::{ColumnRole, Columns, Excerpt, InputRecord, Requirement, RowError, utf8};

/// Where memory stores keep the fields that are not at the top of a record.
const METADATA: &str = "metadata";
/// Where Neo4j keeps a node's fields. The `id` beside it is Neo4j's own.
const PROPERTIES: &str = "properties";

/// Reads an object, or a string that is itself the text.
pub(super) fn parse(json: &[u8], columns: &Columns) -> Result<InputRecord, RowError> {
    let json = utf8(json)?;
    if !json.starts_with('{') {
        let value: &RawValue = serde_json::from_str(json).map_err(invalid)?;
        if !json.starts_with('"') {
            return Err(RowError::NotAnObject);
        }
        return match columns.first_required() {
            Some(role) => Err(columns.missing(role, &[""; 0])),
            None => InputRecord::from_text(string(value)?),
        };
    }
    let mut object: Object = serde_json::from_str(json).map_err(invalid)?;
    let has = |wanted| object.names.iter().any(|name| name == wanted);
    if has("labels") && (has("type") || has("identity")) {
        object = object.child(ColumnRole::Text, PROPERTIES)?.unwrap_or(object);
    }
    let record = InputRecord::from_cells(|role| match columns.requirement(role) {
        Requirement::Advisory => Ok(object.cell(role, columns).unwrap_or(None)),
        _ => object.cell(role, columns),
    });
    let lacks = |role| matches!(object.find(role, columns), Ok(None));
    if record.is_err() && lacks(ColumnRole::Text) && lacks(ColumnRole::Hash) {
        let holds_objects = |value: &&RawValue| {
            let elements = value.get().strip_prefix('[');
            elements.is_some_and(|elements| elements.trim_ascii_start().starts_with('{'))
        };
        return Err(match object.values.iter().position(holds_objects) {
            Some(index) => RowError::Wrapped(Excerpt::of(&object.names[index])),
            None => columns.missing_item(&object.names),
        });
    }
    record
}

fn string(value: &RawValue) -> Result<String, RowError> {
    let mut json = serde_json::Deserializer::from_str(value.get());
    json.deserialize_bytes(LossyString).map_err(invalid)
}

/// Leaves out serde_json's position, which counts from the record and not from the file.
fn invalid(error: serde_json::Error) -> RowError {
    let message = error.to_string();
    RowError::Json(message.split(" at line ").next().unwrap_or_default().to_owned())
}

/// An object's fields in order, with their values unparsed.
#[derive(Default)]
struct Object<'a> {
    names: Vec<Cow<'a, str>>,
    values: Vec<&'a RawValue>,
}

impl<'a> Object<'a> {
    /// A number keeps its digits as written: `1.50` and `1.5` are different texts.
    fn cell(&self, role: ColumnRole, columns: &Columns) -> Result<Option<String>, RowError> {
        let Some(value) = self.find(role, columns)? else {
            let is_required = columns.requirement(role) == Requirement::Required;
            return if is_required { Err(columns.missing(role, &self.names)) } else { Ok(None) };
        };
        match value.get().as_bytes().first() {
            Some(b'"') => string(value).map(Some),
            Some(b'{' | b'[') => Err(RowError::Nested(role)),
            Some(b'n') => Ok(None),
            _ => Ok(Some(value.get().to_owned())),
        }
    }

    fn find(&self, role: ColumnRole, columns: &Columns) -> Result<Option<&'a RawValue>, RowError> {
        if columns.requirement(role) == Requirement::Unused {
            return Ok(None);
        }
        if let Some(path) = columns.given_name(role)
            && let Some(value) = self.follow(role, path)?
        {
            return Ok(Some(value));
        }
        if let Some(index) = columns.find(role, &self.names)? {
            return Ok(Some(self.values[index]));
        }
        let Some(metadata) = self.child(role, METADATA)? else { return Ok(None) };
        Ok(columns.find(role, &metadata.names)?.map(|index| metadata.values[index]))
    }

    /// The value at a path such as `payload.data`.
    fn follow(&self, role: ColumnRole, path: &str) -> Result<Option<&'a RawValue>, RowError> {
        match path.split_once('.') {
            None => Ok(find_given(role, path, &self.names)?.map(|index| self.values[index])),
            Some((name, rest)) => {
                self.child(role, name)?.map_or(Ok(None), |child| child.follow(role, rest))
            }
        }
    }

    fn child(&self, role: ColumnRole, name: &str) -> Result<Option<Self>, RowError> {
        let index = find_given(role, name, &self.names)?;
        Ok(index.and_then(|index| serde_json::from_str(self.values[index].get()).ok()))
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        #[derive(serde::Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Name(name), value)) = map.next_entry()? {
            self.names.push(name);
            self.values.push(value);
        }
        Ok(self)
    }
}

/// Reads half an emoji, such as `"\ud83d"`, as U+FFFD, so that it hashes as in the clients.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            // serde_json gives a lone surrogate as three invalid bytes, of which this is the first.
            if chunk.invalid() == [0xED] {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(text)
    }
}
