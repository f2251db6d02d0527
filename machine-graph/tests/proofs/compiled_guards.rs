//! Random guards of each kind, judged by the macro and rustc together, against what they do for every value.
//!
//! rustc builds two programs. One holds each group's assertions, a line each, and the other runs the guards.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Output};

use fastrand::Rng;
use machine_graph::Tag;

use crate::analyzed;

const NAMES: &str = "#![allow(warnings)] use std::time::Duration; \
    const LOW: u8 = 10; const HIGH: u8 = 20; const TEN: u8 = 10; const NEXT: u8 = 11; \
    const COLD: f32 = -0.0; const HOT: f32 = 2.0; const LIMIT: Duration = Duration::from_secs(1); \
    const GET: &str = \"a\"; const PUT: &str = \"b\"; const FETCH: &str = \"a\"; \
    #[derive(PartialEq, Clone, Copy)] enum Key { Byte(u8), Both { a: bool, b: bool }, Esc } \
    #[derive(PartialEq, Clone, Copy)] struct Code(u8); \
    impl Code { const OK: Self = Self(0); const ALL_RIGHT: Self = Self(0); const NOT_FOUND: Self = Self(4); }";

/// The type of `ctx.0`, enough of its values to tell the tests apart, and the tests. `$` is `ctx.0`, and `#` any of
/// the six comparisons.
const KINDS: [(&str, &str, &str); 13] = [
    (
        "u8",
        "0..=255",
        "$ # LOW; $ # HIGH; TEN # $; $ # NEXT; $ # 10; $ # u8::MAX; matches!($, LOW..=HIGH); $ # LOW + 1",
    ),
    ("u8", "0..=255", "matches!($, 0..=127); matches!($, 128..=255); matches!($, 128..=254); $ == 255; $ > 0; $ == 0"),
    ("i16", "-300..300", "matches!($, 0..=127); matches!($, 128..=255); matches!($, -128..=-1); $ > 255; $ < -128"),
    ("i8", "-128..=127", "matches!($, 0..=127); matches!($, -128..=-1); matches!($, -127..0); $ == -128; $ == i8::MIN"),
    ("i8", "-128..=127", "$ % 2 == 0; $ % 2 == 1; $ % 2 == -1; $ % 2 > 0"),
    ("u8", "0..=255", "$ & 5 == 0; $ & 5 == 1; $ & 5 == 4; $ & 5 == 5; $ & 5 > 1"),
    ("f32", "[-1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, f32::NAN]", "$ # COLD; $ # HOT; $ # 0.0; $ # 1.0"),
    (
        "Duration",
        "[0, 1, 500, 700, 1000, 2000].map(Duration::from_millis)",
        "$ # LIMIT; $ # Duration::ZERO; $ # Duration::from_millis(500); $ # Duration::from_millis(1000)",
    ),
    (
        "String",
        r#"["", "a", "b", "c", "ab"].map(String::from)"#,
        r#"$ == GET; $ == PUT; $ == FETCH; $ == "a"; $ == "c"; $ != PUT"#,
    ),
    (
        "Option<u8>",
        "(0..=255).map(Some).chain([None])",
        "$ == Some(1); $ == None; $.is_some(); matches!($, Some(0)); matches!($, Some(1..) | None); $ == Some(LOW); \
         matches!($, Some(n @ 1..=255) if n > 9); $.is_some_and(|n| n < TEN); $.is_none_or(|n| n > 1); matches!($, Some(_n))",
    ),
    (
        "Key",
        "(0..3).map(Key::Byte).chain((0..4).map(|n| Key::Both { a: n < 2, b: n % 2 == 0 })).chain([Key::Esc])",
        "$ == Key::Byte(1); matches!($, Key::Byte(0 | 2..)); matches!($, Key::Byte(_) | Key::Esc); $ == Key::Esc; \
         matches!($, Key::Both { a: true, .. }); matches!($, Key::Both { a, b } if !a); $ == Key::Both { a: false, b: true }",
    ),
    (
        "(Code, bool)",
        "(0..12).map(|n| (Code(n / 2), n % 2 == 0))",
        "$ == (Code::OK, true); matches!($, (Code::ALL_RIGHT, _)); matches!($, (_, false)); $ == (Code::NOT_FOUND, true); \
         matches!($, (_, true))",
    ),
    (
        "Vec<u8>",
        "(0..5).flat_map(|length| (0..3_u32.pow(length)).map(move |n| (0..length).map(|at| (n / 3_u32.pow(at) % 3) as u8).collect()))",
        r#"$.is_empty(); $.len() # 2; matches!($[..], [0, ..]); matches!($[..], [1..=255, ..]); matches!($[..], [.., 1]);
           matches!($.as_slice(), [_]); $ == b"\x00\x01"; $.starts_with(&[1, 1]); matches!(&$[..], b"\x01" | [_, _, _, ..])"#,
    ),
];

/// How many groups of each kind are compiled that the macro accepts, and how many that it refuses.
const KEPT: [usize; 2] = [30, 10];

struct Group {
    ty: &'static str,
    values: &'static str,
    guards: Vec<String>,
    is_triggerless: bool,
    /// `None` if the macro refuses it.
    assertions: Option<String>,
}

fn random_guard(rng: &mut Rng, tests: &[&str]) -> String {
    let mut test = || {
        let operator = ["<", "<=", "==", "!=", ">=", ">"][rng.usize(..6)];
        tests[rng.usize(..tests.len())].trim().replace('$', "ctx.0").replace('#', operator)
    };
    let (first, second) = (test(), test());
    match rng.u8(..12) {
        0 => format!("!({first})"),
        1 => format!("{first} && {second}"),
        2 => format!("{first} || {second}"),
        3 => format!("!({first} || {second})"),
        4 => format!("{first} && {}ctx.1", ["", "!"][rng.usize(..2)]),
        _ => first,
    }
}

fn random_groups(rng: &mut Rng, (ty, values, tests): (&'static str, &'static str, &str)) -> Vec<Group> {
    let tests: Vec<_> = tests.split(';').collect();
    let (mut groups, mut kept) = (Vec::new(), [[0; 2]; 2]);
    for _ in 0..250 {
        let guards: Vec<_> = (0..rng.usize(2..=3)).map(|_| random_guard(rng, &tests)).collect();
        let is_triggerless = rng.u8(..4) > 0;
        let trigger = if is_triggerless { "" } else { "+ E" };
        let rows: String = guards.iter().map(|guard| format!("A {trigger} => Z {{ guard: {guard} }}")).collect();
        let analysis = analyzed(&format!("machine M {{ initial: A, terminal: [Z] }} transitions {{ {rows} }}"));
        let is_refused = !analysis.errors.is_empty();
        let count = &mut kept[usize::from(is_triggerless)][usize::from(is_refused)];
        if *count < KEPT[usize::from(is_refused)] / 2 && analysis.errors.iter().all(|error| error.tag != Tag::DeadRow) {
            *count += 1;
            let assertions = analysis.assertions.iter().map(|assertion| format!("{{ {} }}", assertion.tokens));
            // From a real macro, a needless `_` arm raises no lint.
            let assertions = assertions.collect::<String>().replace(" _ =>", " #[allow(unreachable_patterns)] _ =>");
            groups.push(Group { ty, values, guards, is_triggerless, assertions: (!is_refused).then_some(assertions) });
        }
    }
    groups
}

fn rustc(name: &str, source: &str, flags: &[&str]) -> Output {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(folder.join(format!("{name}.rs")), source).unwrap();
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.current_dir(folder).args(["--edition=2024", "--error-format=short"]).args(flags);
    command.arg(format!("{name}.rs")).output().unwrap()
}

/// The indices of the groups whose assertions do not compile.
fn refused_by_rustc(groups: &[Group]) -> BTreeSet<usize> {
    let runtime = concat!(env!("CARGO_MANIFEST_DIR"), "/../machine-runtime/src");
    let mut lines = vec![format!(
        "{NAMES} #[path = {runtime:?}] mod runtime {{ pub mod proof; }} use runtime::proof as __machine;"
    )];
    lines.extend(groups.iter().enumerate().map(|(index, Group { ty, assertions, .. })| {
        format!("fn group_{index}(ctx: &({ty}, bool)) {{ {} }}", assertions.as_deref().unwrap_or(""))
    }));
    let output =
        rustc("assertions", &lines.join("\n"), &["--crate-type=lib", "--emit=metadata", "--cfg=feature=\"std\""]);
    let errors = String::from_utf8(output.stderr).unwrap();
    let group = |error: &str| Some(error.strip_prefix("assertions.rs:")?.split(':').next()?.parse::<usize>().ok()? - 2);
    errors.lines().filter(|line| line.contains(": error")).filter_map(group).collect()
}

/// For each group, whether no two guards hold together, and whether one always does if it must.
fn are_right(groups: &[Group]) -> Vec<bool> {
    let judge = |Group { ty, values, guards, is_triggerless, .. }: &Group| {
        let guards = guards.join(", ");
        format!("judge::<{ty}>(Vec::from_iter({values}), {is_triggerless}, |ctx| count(&[{guards}]));\n")
    };
    let source = format!(
        "{NAMES}
         fn count(guards: &[bool]) -> usize {{ guards.iter().filter(|holds| **holds).count() }}
         fn judge<T: Clone>(values: Vec<T>, total: bool, count: fn(&(T, bool)) -> usize) {{
             let mut counts = values.into_iter().flat_map(|value| [count(&(value.clone(), false)), count(&(value, true))]);
             println!(\"{{}}\", counts.all(|count| count == 1 || count == 0 && !total));
         }}
         fn main() {{ {} }}",
        groups.iter().map(judge).collect::<String>()
    );
    let built = rustc("truth", &source, &[]);
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let output = Command::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("truth")).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line == "true").collect()
}

#[test]
fn a_group_compiles_exactly_when_it_is_right() {
    let mut rng = Rng::with_seed(4);
    let groups: Vec<_> = KINDS.into_iter().flat_map(|kind| random_groups(&mut rng, kind)).collect();
    let (refused, are_right) = (refused_by_rustc(&groups), are_right(&groups));
    assert_eq!(are_right.len(), groups.len());
    let mut misjudged = String::new();
    for (index, (group, is_right)) in groups.iter().zip(&are_right).enumerate() {
        if *is_right != (group.assertions.is_some() && !refused.contains(&index)) {
            let Group { ty, guards, is_triggerless, .. } = group;
            misjudged += &format!("{index}: right {is_right}, triggerless {is_triggerless}, {ty}, {guards:?}\n");
        }
    }
    assert!(misjudged.is_empty(), "{misjudged}");
    let right = are_right.iter().filter(|is_right| **is_right).count();
    assert!(right > 100 && refused.len() > 50, "some outcome is rarely drawn: {right} and {}", refused.len());
}
