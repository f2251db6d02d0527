//! The names that the sets of guards use.

#![allow(dead_code, reason = "the right sets and the wrong ones each use a part of it")]

pub use std::time::Duration;

pub const MAX: u32 = 3;
pub const LOW: u32 = 10;
pub const HIGH: u32 = 20;
pub const OP_READ: u8 = 1;
pub const OP_WRITE: u8 = 2;
pub const DUP: u8 = 1;
pub const LIMIT: Duration = Duration::from_secs(5);
pub const COLD: f32 = -5.0;
pub const HOT: f32 = 80.0;
pub const GET: &str = "get";
pub const PUT: &str = "put";
pub const FETCH: &str = "get";
pub const QUIT: Key = Key::Char('q');

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
pub struct Cents(pub u64);

#[derive(PartialEq, Eq, Clone, Copy)]
pub struct Status(pub u16);

impl Status {
    pub const OK: Self = Self(200);
    pub const CREATED: Self = Self(201);
    pub const NOT_FOUND: Self = Self(404);
    pub const FINE: Self = Self(200);
    pub const ALL_RIGHT: Self = Self(200);
}

#[derive(PartialEq, Eq, Clone, Copy)]
pub struct Mime(pub &'static str);

impl Mime {
    pub const HTML: Self = Self("text/html");
    pub const CSS: Self = Self("text/css");
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
pub enum Level {
    Low,
    Mid,
    High,
}

#[derive(PartialEq, Clone, Copy)]
pub enum Key {
    Char(char),
    Esc,
}

#[derive(PartialEq, Clone, Copy)]
pub enum Version {
    V1,
    V2,
}

#[derive(Clone)]
pub enum Slot<T> {
    Empty,
    Closed,
    Full(T),
}

#[derive(PartialEq, Clone, Copy)]
pub struct Point {
    pub x: i8,
    pub y: bool,
}

/// All its values are equal.
#[derive(Clone, Copy)]
pub enum Cipher {
    Weak(u8),
    V1,
    V2,
}

impl PartialEq for Cipher {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// It is always empty, and has a length all the same.
#[derive(Clone, Copy)]
pub struct Odd;

impl Odd {
    pub fn is_empty(self) -> bool {
        true
    }

    pub fn len(self) -> usize {
        9
    }
}

pub struct C {
    pub n: u32,
    pub i: i32,
    pub t: f32,
    pub d: Duration,
    pub o: Option<u32>,
    pub v: Vec<u8>,
    pub c: Cents,
    pub s: Status,
    pub l: Level,
    pub b: bool,
    pub op: u8,
    pub name: String,
    pub k: Key,
    pub r: Result<u8, Level>,
    pub ob: Option<bool>,
    pub pair: (u8, bool),
    pub two: [u8; 2],
    pub p: Point,
    pub letter: char,
    pub mime: Mime,
    pub slot: Slot<String>,
    pub version: Version,
    pub cipher: Cipher,
    pub odd: Odd,
}
