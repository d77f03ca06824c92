//! What a plugin says of itself, and the check of a call against it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::Dtype;
use crate::wire::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub help: String,
    pub routines: Vec<Routine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routine {
    pub name: String,
    pub help: String,
    pub pure: bool,
    pub any_ranks: bool,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub help: String,
    #[serde(rename = "type")]
    pub value_type: Type,
    pub list: bool,
    pub optional: bool,
    pub dtypes: Vec<Dtype>,
    pub takes_transposed: bool,
    /// Whether an array is taken as it is in each storage.
    pub dense: bool,
    pub sparse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Bool,
    Int,
    Float,
    String,
    /// It travels as a string.
    Path,
    Bytes,
    Array,
    List,
}

impl Type {
    fn of<A>(value: &Value<A>) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Float(_) => Self::Float,
            Value::String(_) => Self::String,
            Value::Bytes(_) => Self::Bytes,
            Value::Array(_) => Self::Array,
            Value::List(_) => Self::List,
        }
    }

    fn phrase(self) -> &'static str {
        match self {
            Self::Bool => "a bool",
            Self::Int => "an integer",
            Self::Float => "a float",
            Self::String => "a string",
            Self::Path => "a path",
            Self::Bytes => "bytes",
            Self::Array => "an array",
            Self::List => "a list",
        }
    }
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(String::as_str).collect::<Vec<_>>().join(", ")
}

impl Description {
    /// `advice` ends the error for an unknown name.
    pub fn routine(&self, library: &str, name: &str, advice: &str) -> Result<&Routine> {
        self.routines
            .iter()
            .find(|routine| routine.name == name)
            .ok_or_else(|| {
                let known = names(self.routines.iter().map(|routine| &routine.name));
                error!(
                    Library,
                    "the library '{library}' has no routine '{name}'; it has: {known}{advice}"
                )
            })
    }
}

impl Routine {
    /// Checks the names and types of `arguments`, and turns integers into floats where needed.
    /// `advice` ends the error for an unknown name.
    pub fn check<A>(
        &self,
        title: &str,
        advice: &str,
        arguments: &mut BTreeMap<String, Value<A>>,
    ) -> Result<()> {
        let known = || self.parameters.iter().map(|parameter| &parameter.name);
        if let Some(name) = arguments
            .keys()
            .find(|&name| !known().any(|known| known == name))
        {
            return Err(error!(
                Input,
                "{title} has no parameter '{name}'; it has: {}{advice}",
                names(known())
            ));
        }
        for Parameter {
            name,
            value_type,
            list,
            optional,
            ..
        } in &self.parameters
        {
            let (values, expected, subject) = match arguments.get_mut(name) {
                None if *optional => continue,
                None => return Err(error!(Input, "{title} needs the argument '{name}'")),
                Some(Value::List(items)) if *list => (&mut items[..], *value_type, "each item of "),
                Some(value) => (
                    std::slice::from_mut(value),
                    if *list { Type::List } else { *value_type },
                    "",
                ),
            };
            for value in values {
                if let (Value::Int(integer), Type::Float) = (&*value, expected) {
                    *value = Value::Float(*integer as f64);
                }
                let given = Type::of(value);
                ensure!(
                    given == expected || (given, expected) == (Type::String, Type::Path),
                    Input,
                    "{subject}'{name}' of {title} must be {}, not {}",
                    expected.phrase(),
                    given.phrase()
                );
            }
        }
        Ok(())
    }
}
