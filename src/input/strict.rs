//! Turns a [`Node`] into any serde type, refusing unknown keys at every depth.
//!
//! The model's types ignore unknown keys, as readers of results must. In a file that a user wrote,
//! a misspelt denial would widen a grant.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::{InputError, Node, Value, suggest};

impl Node {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        T::deserialize(self)
    }

    /// Fails unless this is a table whose keys are all among `known`.
    pub fn expect_keys(&self, known: &[&str]) -> Result<(), InputError> {
        let Some(stranger) = self.table()?.iter().find(|entry| !known.contains(&&*entry.key))
        else {
            return Ok(());
        };
        let place = if self.key.is_empty() { String::new() } else { format!(" in `{}`", self.key) };
        Err(stranger
            .error(format!("unknown key `{}`{place}", stranger.key))
            .hint(suggest(&stranger.key, known)))
    }

    pub fn table(&self) -> Result<&[Node], InputError> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.mismatch("a table", "write it as `{ key = value }`")),
        }
    }

    fn mismatch(&self, expected: &str, hint: &str) -> InputError {
        let found = match &self.value {
            Value::Text(_) => "text".to_owned(),
            Value::Integer { number, .. } => number.to_string(),
            Value::Fraction(_) => "a fraction".to_owned(),
            Value::Boolean(truth) => truth.to_string(),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) => "a table".to_owned(),
            Value::Other(what) => (*what).to_owned(),
        };
        self.error(format!("`{}`: expected {expected}, found {found}", self.key)).hint(hint)
    }

    fn entries<'de>(
        &'de self,
    ) -> MapDeserializer<'de, impl Iterator<Item = (&'de str, &'de Node)>, InputError> {
        MapDeserializer::new(self.children().iter().map(|entry| (entry.key.as_str(), entry)))
    }
}

impl de::Error for InputError {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        InputError::new(message.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        InputError::new(format!("the key `{key}` is missing"))
            .hint(format!("add `{key}`; it has no default"))
    }
}

impl<'de> IntoDeserializer<'de, InputError> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Deserializer methods that take one kind of value, and explain any other.
macro_rules! expecting {
    ($($($method:ident)+: $kind:pat => $expected:literal, $hint:literal;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, InputError> {
            match self.value {
                $kind => self.deserialize_any(visitor),
                _ => Err(self.mismatch($expected, $hint)),
            }
        }
    )+)+};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = InputError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, InputError> {
        match &self.value {
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::Integer { number, .. } => visitor.visit_i64(*number),
            Value::Boolean(truth) => visitor.visit_bool(*truth),
            Value::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Value::Table(_) => visitor.visit_map(self.entries()),
            Value::Fraction(_) | Value::Other(_) => {
                Err(self.mismatch("text or a whole number", "put it in quotes"))
            }
        }
        .map_err(|error| self.locate(error))
    }

    expecting! {
        deserialize_str deserialize_string: Value::Text(_) => "text", "write one value in quotes";
        deserialize_bool: Value::Boolean(_) => "true or false", "write it without quotes";
        deserialize_seq: Value::List(_) => "a list", "put it in brackets: `[…]`";
        deserialize_map: Value::Table(_) => "a table", "write it as `{ key = value }`";
        deserialize_u16 deserialize_u32 deserialize_u64: Value::Integer { number: 0.., .. } =>
            "a whole number", "write digits only, with no sign, unit or quotes";
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, InputError> {
        match self.value {
            Value::Fraction(number) if number.is_finite() => visitor.visit_f64(number),
            Value::Integer { number, .. } => visitor.visit_i64(number),
            _ => Err(self.mismatch("a number", "write it as in `0.7`, without quotes")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, InputError> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, InputError> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, InputError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        self.expect_keys(fields)?;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        let choices = || format!("choose from: {}", variants.join(", "));
        match &self.value {
            Value::Text(word) if variants.contains(&word.as_str()) => {
                visitor.visit_enum(word.as_str().into_deserializer())
            }
            Value::Text(word) => Err(InputError::new(format!("`{}` can't be `{word}`", self.key))
                .hint(suggest(word, variants))),
            Value::Table(entries) if entries.len() == 1 => self
                .expect_keys(variants)
                .and_then(|()| visitor.visit_enum(MapAccessDeserializer::new(self.entries()))),
            _ => Err(self.mismatch("exactly one choice", &choices())),
        }
        .map_err(|error| self.locate(error))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier
    }
}
