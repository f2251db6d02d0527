//! What is proved of particular guards, and on which facts about types.

use machine_graph::Analysis;

use crate::{analyzed, messages, tags};

fn group(trigger: &str, guards: &[&str]) -> Analysis {
    let rows: String = guards.iter().map(|guard| format!("A {trigger} => Z {{ guard: {guard} }}")).collect();
    analyzed(&format!("machine M {{ initial: A, terminal: [Z] }} transitions {{ {rows} }}"))
}

/// What the proof has rustc confirm, for a table that has no error.
fn facts(analysis: &Analysis) -> String {
    assert_eq!(messages(analysis), "");
    let text: String = analysis.assertions.iter().map(|assertion| assertion.tokens.to_string()).collect();
    let mut facts = vec!["integer", "unsigned", "float", "boolean", "text", "optional", "ordered", "match"];
    facts.retain(|fact| text.contains(&format!(" {fact} ")));
    facts.extend((text.contains(" match ") && !text.contains("_ =>")).then_some("exhaustive"));
    facts.join(" ")
}

fn assert_says(analysis: &Analysis, tag: &str, text: &str) {
    assert!(tags(analysis) == tag && messages(analysis).contains(text), "wanted {text:?} in:\n{}", messages(analysis));
}

#[test]
fn disjoint_guards_assert_only_what_they_rely_on() {
    for (guards, wanted) in [
        (&["ctx.risk > 80", "ctx.risk <= 80"][..], ""),
        (&["80 < ctx.risk", "!(ctx.risk > 80)"], ""),
        (&["ctx.a < ctx.b", "ctx.b < ctx.a", "ctx.b == ctx.a"], ""),
        (&["ctx.score > 0.5", "ctx.score <= 0.5"], ""),
        (&["ctx.level < Level::High", "ctx.level == Level::High"], ""),
        (&["ctx.ok(1)", "!ctx.ok(1)"], ""),
        (&["ctx.mode == Mode::Relaxed", "ctx.mode != Mode::Relaxed"], ""),
        (&["ctx.get::<u8>() < LIMIT", "ctx.get::<u8>() >= LIMIT"], ""),
        (&["ctx.n > Decimal::zero()", "ctx.n <= Decimal::zero()"], ""),
        (&["[ctx.a, ctx.n == 1]", "!ctx.a && ctx.n == 2 || !ctx.a"], ""),
        (&["ctx.risk > 80", "ctx.risk < 81"], "integer"),
        (&["ctx.n == 1_000", "ctx.n == 0x10", "ctx.n == -1", "ctx.n == b'a'"], "integer"),
        (&["matches!(ctx.c, 'a'..='z' | '_')", "ctx.c == '0'"], "integer"),
        (&["(0..10).contains(&ctx.n)", "(10..=20).contains(&ctx.n)", "ctx.n > 20"], "integer"),
        (&["(LOW..HIGH).contains(&ctx.n)", "ctx.n >= HIGH"], ""),
        (&["ctx.n < 1", "ctx.n != 0"], "unsigned"),
        (&["ctx.score >= 0.8", "ctx.score < 0.5", "else"], "float"),
        (&["ctx.name == \"a\"", "ctx.name == r\"b\""], "text"),
        (&["ctx.flag == true", "!ctx.flag"], "boolean"),
        (&["matches!((ctx.a, ctx.b), (true, _))", "matches!((ctx.a, ctx.b), (false, true),)"], "boolean"),
        (&["ctx.card.is_some()", "ctx.card.is_none()"], "optional"),
        (&["ctx.tier == Tier::Gold", "matches!(ctx.tier, Tier::Free | Tier::Trial { .. })"], "match"),
        (&["matches!(ctx.card, Some(Card::Visa))", "ctx.card == None"], "match"),
    ] {
        assert_eq!(facts(&group("+ E", guards)), wanted, "{guards:?}");
    }
}

#[test]
fn total_guards_assert_only_what_they_rely_on() {
    for (guards, wanted) in [
        (&["ctx.a", "!ctx.a"][..], ""),
        (&["ctx.x == 0.5", "ctx.x != 0.5"], ""),
        (&["ctx.x > 0.5", "else"], ""),
        (&["ctx.risk > 80", "ctx.risk <= 80"], "integer"),
        (&["ctx.n == 0", "ctx.n > 0"], "unsigned"),
        (&["ctx.n == 0", "ctx.n > 0", "ctx.n < 0"], "integer"),
        (&["ctx.a < ctx.b", "ctx.a >= ctx.b"], "ordered"),
        (&["ctx.r.is_ok()", "ctx.r.is_err()"], "optional"),
        (&["ctx.k == K::A", "ctx.k == K::B"], "match exhaustive"),
    ] {
        assert_eq!(facts(&group("", guards)), wanted, "{guards:?}");
    }
}

#[test]
fn overlaps_have_a_witness() {
    for (guards, witness) in [
        (["ctx.risk > 80", "ctx.risk < 90"], "both hold when ctx.risk = 81\n"),
        (["ctx.n < 0", "ctx.n < 5"], "ctx.n = -1\n"),
        (["(0..=10).contains(&ctx.n)", "ctx.n >= 10"], "ctx.n = 10\n"),
        (["ctx.yes > QUORUM", "ctx.no > QUORUM"], "ctx.no > QUORUM and ctx.yes > QUORUM\n"),
        (["ctx.x > 1.0", "ctx.x < 2.0"], "ctx.x = 1.5\n"),
        (["!(ctx.x > 1.0)", "!(ctx.x <= 1.0)"], "ctx.x = NaN\n"),
        (["ctx.x == 0.0", "ctx.x == -0.0"], "ctx.x = "),
        (["ctx.x == 16777216.0", "ctx.x == 16777217.0"], "ctx.x == 16777216.0 and ctx.x == 16777217.0"),
        (["ctx.a <= ctx.b", "ctx.a >= ctx.b"], "ctx.a == ctx.b\n"),
        (["ctx.n == LOW || ctx.a", "ctx.n == HIGH || ctx.a"], "both hold when ctx.a = true\n"),
        (["matches!(ctx.o, Some(1..) | None)", "ctx.o.is_some_and(|n| n < 2)"], "ctx.o = Some and ctx.o.0 = 1\n"),
        (["matches!(ctx.v[..], [1, ..])", "matches!(ctx.v[..], [.., 2])"], "ctx.v.len() = 2 and ctx.v[0] = 1"),
        (["ctx.c < Cents(100)", "ctx.c >= Cents(500)"], "[nondeterministic]\nnote: no proof can see where `Cents("),
        (["ctx.l == Level::Low", "ctx.l >= Level::Mid"], "list the variants in a `matches!`"),
        (["matches!(ctx.o, Some(n) if n.is_odd())", "matches!(ctx.p, Some(n) if !n.is_odd())"], "both hold"),
        (["matches!(ctx.t, (n, 0) | (0, n) if n > 5)", "matches!(ctx.t, (..=5, _))"], "both hold"),
        (["matches!(ctx.o, some!(ctx) if ctx.a)", "!ctx.a"], "both hold"),
        (["ctx.op as i8 == 0xFF", "(ctx.op as i8) < 0"], "ctx.op as i8 = -1\n"),
        (["ctx.k == K::A", "ctx.k != K::B"], "ctx.k = K::A\n"),
        (["ctx.s == \"a\"", "ctx.s == \"\\x61\""], "ctx.s = "),
        (["ctx.n > 170141183460469231731687303715884105727", "ctx.n > 5"], "ctx.n = 6"),
        (["ctx.n < -170141183460469231731687303715884105728", "ctx.n < 5"], "ctx.n = 0"),
        (["now() < ctx.due", "now() >= ctx.due"], "`now()` may have another value"),
        (["ctx.t.elapsed() < LIMIT", "ctx.t.elapsed() >= LIMIT"], "another value"),
        (["coin()", "!coin()"], "another value"),
        (["!ctx.n > 5", "ctx.n > 5"], "both hold"),
        (["if ctx.c { true } else { ctx.b } && ctx.a", "!ctx.a"], "both hold"),
        (["my::matches!(ctx.n, 1)", "my::matches!(ctx.n, 2)"], "both hold"),
        (["matches!(ctx.o, Some(1))", "matches!(ctx.o, Some(_))"], "ctx.o = Some"),
    ] {
        assert_says(&group("+ E", &guards), "nondeterministic", witness);
    }
}

#[test]
fn gaps_have_a_witness() {
    for (guards, witness) in [
        (&["ctx.n > 80", "ctx.n < 80"][..], "none holds when ctx.n = 80\n"),
        (&["ctx.n >= 0", "ctx.n == -1"], "ctx.n = -2\n"),
        (&["ctx.x > 0.5", "ctx.x <= 0.5"], "ctx.x = NaN\n"),
        (&["ctx.a && ctx.b", "!ctx.a"], "ctx.a = true and ctx.b = false\n"),
        (&["ctx.k == K::A"], "ctx.k is not K::A\n"),
        (&["ctx.a < ctx.b", "ctx.a > ctx.b"], "ctx.a == ctx.b\n"),
        (&["matches!(ctx.o, Some(1))", "matches!(ctx.o, None)"], "ctx.o = Some"),
    ] {
        assert_says(&group("", guards), "not-total", witness);
    }
}

#[test]
fn what_is_left_to_the_build_is_put_in_words() {
    for (trigger, guards, wanted) in [
        ("+ E", &["ctx.n == LOW", "ctx.n == HIGH"][..], "the values of `HIGH` and `LOW` keep the rows apart"),
        ("", &["ctx.n < 9", "matches!(ctx.n, 9..=255)"], "`ctx.n` is at most 255; `ctx.n` is an integer"),
        (
            "+ E",
            &["ctx.v.is_empty()", "ctx.v.len() > 3"],
            "`ctx.v.len()` is an integer; `ctx.v` is a standard collection",
        ),
    ] {
        let analysis = group(trigger, guards);
        let assumptions: Vec<_> = analysis.assertions.iter().map(|assertion| &*assertion.assumption).collect();
        assert_eq!((&*messages(&analysis), &*assumptions.join("; ")), ("", wanted));
    }
}

#[test]
fn bindings_stand_for_their_fields() {
    let table = |first: &str, second: &str| {
        analyzed(&format!(
            "machine M {{ initial: A, terminal: [Z] }} events {{ E(u8, u8) }} transitions {{ A + E{first} A + E{second} }}"
        ))
    };
    assert_eq!(facts(&table("(a, _) => Z { guard: *a > 5 }", "(b, _) => Z { guard: b <= &5 }")), "");
    for (first, second) in [
        ("*n > 5", "*n <= 5"),
        ("(0..*n).len() > 5", "(0..*n).len() <= 5"),
        ("format!(\"{n}\") == \"1\"", "format!(\"{n}\") != \"1\""),
    ] {
        let analysis =
            table(&format!("(n, _) => Z {{ guard: {first} }}"), &format!("(_, n) => Z {{ guard: {second} }}"));
        assert_eq!(tags(&analysis), "nondeterministic", "{first}");
    }
}

#[test]
fn a_row_is_dead_only_if_it_is_for_every_type() {
    let ranked = |guards: &[&str]| {
        let guards: Vec<_> = guards.iter().zip(1..).map(|(guard, rank)| format!("{guard}, priority: {rank}")).collect();
        tags(&group("+ E", &guards.iter().map(String::as_str).collect::<Vec<_>>()))
    };
    assert_eq!(ranked(&["ctx.n > 50", "ctx.n > 80"]), "dead-row");
    assert_eq!(ranked(&["ctx.n > 5 && ctx.n < 6"]), "dead-row");
    assert_eq!(ranked(&["ctx.a < ctx.b", "ctx.a >= ctx.b", "ctx.a.is_nan()"]), "");
    assert_eq!(ranked(&["ctx.n == 0", "ctx.n > 0", "ctx.overdrawn"]), "");
    assert_eq!(ranked(&["coin()", "coin()"]), "");
}

#[test]
fn hundreds_of_rows_on_one_subject_are_decided() {
    let guards: Vec<_> = (0..500).map(|code| format!("ctx.code == {code}")).collect();
    assert_eq!(facts(&group("+ E", &guards.iter().map(String::as_str).collect::<Vec<_>>())), "integer");
}

#[test]
fn a_guard_too_large_to_decide_is_opaque() {
    // Nine pigeons never fit eight holes, but a search takes far too long to see it.
    let seated = (0..9).map(|bird| (0..8).map(|hole| format!("ctx.p{bird}{hole}")).collect::<Vec<_>>().join(" || "));
    let pairs = (0..9)
        .flat_map(|a| (0..a).flat_map(move |b| (0..8).map(move |hole| format!("!ctx.p{a}{hole} || !ctx.p{b}{hole}"))));
    let hard = format!("({})", seated.chain(pairs).collect::<Vec<_>>().join(") && ("));
    assert_says(&group("+ E", &[&hard, "ctx.other"]), "nondeterministic", "too large");
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    let negations = format!("{}ctx.a", "!".repeat(50_001));
    assert_eq!(facts(&group("", &[&negations, "ctx.a"])), "");
    let long = (0..5_000).map(|field| format!("ctx.f{field}")).collect::<Vec<_>>().join(" && ");
    assert_eq!(facts(&group("", &[&long, &format!("!({long})")])), "");
}

#[test]
fn arithmetic_is_the_same_on_a_binding_and_on_its_value() {
    let with = |first: &str, second: &str| {
        analyzed(&format!(
            "machine M {{ initial: A, terminal: [Z] }} events {{ E(u32) }}
             transitions {{ A + E(n) => Z {{ guard: {first} < ctx.max }} A + E(m) => _ {{ guard: {second} == ctx.max }} }}"
        ))
    };
    assert_eq!(facts(&with("ctx.sum + n", "ctx.sum + *m")), "");
    assert_eq!(facts(&with("*n * 2", "m * 2")), "");
    for (first, second) in [("size(n)", "size(*m)"), ("1 + *n.next()", "1 + m.next()"), ("2 * n", "2 - m")] {
        assert_eq!(tags(&with(first, second)), "nondeterministic", "{first}");
    }
}
