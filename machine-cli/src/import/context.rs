//! The context's fields, with the types that the conditions imply, and the guards over them.

use std::collections::HashMap;

use super::condition::{self, Condition, Operand};
use super::flow::Edge;
use super::names::Names;
use super::{literal, quoted};

const MAX_FIELDS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Unknown,
    Integer,
    Float,
    Text,
    Truth,
}

struct Field {
    name: String,
    /// The attribute or comment that ties it to the flow.
    above: Option<String>,
    /// Fields that are compared with one another share a class, and so a type.
    class: usize,
}

pub struct Context {
    fields: Vec<Field>,
    indices: HashMap<String, usize>,
    types: Vec<Type>,
    names: Names,
}

/// An edge's condition, once every field in it has a type.
pub enum Guard {
    Parsed(Condition),
    /// The field that stands in for a condition that could not be carried over.
    Flag(usize),
}

impl Context {
    pub fn new() -> Self {
        Self { fields: Vec::new(), indices: HashMap::new(), types: Vec::new(), names: Names::of_values(&[]) }
    }

    pub fn guard(&mut self, edge: &Edge, notes: &mut Vec<String>) -> Option<Guard> {
        let text = edge.condition.as_ref()?;
        let parsed = condition::parse(text).and_then(|parsed| self.learn(&parsed, notes).map(|()| parsed));
        Some(parsed.map(Guard::Parsed).unwrap_or_else(|reason| {
            let name = self.names.claim(&format!("takes {}", edge.id.as_ref().unwrap_or(&edge.title)), "");
            let (title, text) = (&edge.title, quoted(text));
            notes.push(format!("{title}: the condition {text} is left out, since {reason}; `{name}` stands in for it"));
            Guard::Flag(self.add(name, Some(format!("// Stands in for {text}.")), Type::Truth))
        }))
    }

    fn add(&mut self, name: String, above: Option<String>, ty: Type) -> usize {
        let index = self.fields.len();
        self.fields.push(Field { name, above, class: index });
        self.types.push(ty);
        index
    }

    fn learn(&mut self, condition: &Condition, notes: &mut Vec<String>) -> Result<(), String> {
        let (field, operator, operand) = match condition {
            Condition::Any(parts) | Condition::All(parts) => {
                return parts.iter().try_for_each(|part| self.learn(part, notes));
            }
            Condition::Not(inner) => return self.learn(inner, notes),
            Condition::Holds(field) => (field, "==", &Operand::Truth(true)),
            Condition::Compares(field, operator, operand) => (field, *operator, operand),
        };
        let class = self.class(field, notes)?;
        let (other_class, other) = match operand {
            Operand::Field(other) => self.class(other, notes).map(|class| (class, self.types[class]))?,
            Operand::Integer(_) => (class, Type::Integer),
            Operand::Float(_) => (class, Type::Float),
            Operand::Text(_) => (class, Type::Text),
            Operand::Truth(_) => (class, Type::Truth),
        };
        let ty = self.types[class].and(other).ok_or_else(|| format!("{} is used with two types", quoted(field)))?;
        let needed = if matches!(operator, "==" | "!=") { Type::Unknown } else { Type::Integer };
        self.types[class] = ty.and(needed).ok_or_else(|| format!("`{operator}` needs numbers"))?;
        if other_class != class {
            self.fields.iter_mut().filter(|field| field.class == other_class).for_each(|field| field.class = class);
        }
        Ok(())
    }

    fn class(&mut self, written: &str, notes: &mut Vec<String>) -> Result<usize, String> {
        if let Some(&index) = self.indices.get(written) {
            return Ok(self.fields[index].class);
        }
        if self.indices.len() == MAX_FIELDS {
            return Err(format!("the flow is over the limit of {MAX_FIELDS} fields"));
        }
        let name = self.names.claim(written, "field");
        if written.contains('.') {
            notes.push(format!("the path {} is one flat field, `{name}`", quoted(written)));
        }
        let above = (name != written).then(|| format!("#[serde(rename = {written:?})]"));
        let index = self.add(name, above, Type::Unknown);
        self.indices.insert(written.into(), index);
        Ok(index)
    }

    /// The lines between the struct's braces.
    pub fn lines(&self) -> Vec<String> {
        let lines = |field: &Field| {
            let ty = match self.types[field.class] {
                Type::Integer => "i64",
                Type::Float => "f64",
                Type::Text | Type::Unknown => "String",
                Type::Truth => "bool",
            };
            field.above.clone().into_iter().chain([format!("pub {}: {ty},", field.name)])
        };
        self.fields.iter().flat_map(lines).collect()
    }

    /// The guard in Rust. A later condition can turn a whole number into a float, so ask only after the last.
    pub fn expression(&self, guard: &Guard) -> String {
        match guard {
            Guard::Parsed(condition) => self.print(condition),
            Guard::Flag(index) => format!("ctx.{}", self.fields[*index].name),
        }
    }

    fn print(&self, condition: &Condition) -> String {
        let field = |written: &String| &self.fields[self.indices[written]];
        let part = |part: &Condition| match part {
            Condition::Any(_) | Condition::All(_) => format!("({})", self.print(part)),
            _ => self.print(part),
        };
        match condition {
            Condition::Any(parts) => parts.iter().map(part).collect::<Vec<_>>().join(" || "),
            Condition::All(parts) => parts.iter().map(part).collect::<Vec<_>>().join(" && "),
            Condition::Not(inner) if matches!(**inner, Condition::Holds(_)) => format!("!{}", self.print(inner)),
            Condition::Not(inner) => format!("!({})", self.print(inner)),
            Condition::Holds(written) => format!("ctx.{}", field(written).name),
            Condition::Compares(written, operator, operand) => {
                let Field { name, class, .. } = field(written);
                let operand = match operand {
                    Operand::Truth(truth) if *truth == (*operator == "==") => return format!("ctx.{name}"),
                    Operand::Truth(_) => return format!("!ctx.{name}"),
                    Operand::Field(other) => format!("ctx.{}", field(other).name),
                    Operand::Integer(number) if self.types[*class] == Type::Float => format!("{number}.0"),
                    Operand::Integer(number) => number.to_string(),
                    Operand::Float(number) => format!("{number:?}"),
                    Operand::Text(text) => literal(text),
                };
                format!("ctx.{name} {operator} {operand}")
            }
        }
    }

    pub fn has_floats(&self) -> bool {
        self.fields.iter().any(|field| self.types[field.class] == Type::Float)
    }
}

impl Type {
    /// The type that serves as both.
    fn and(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Unknown, ty) | (ty, Self::Unknown) => Some(ty),
            (Self::Integer, Self::Float) | (Self::Float, Self::Integer) => Some(Self::Float),
            _ => (self == other).then_some(self),
        }
    }
}
