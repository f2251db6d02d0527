//! What rustc prints for each kind of wrong table. `TRYBUILD=overwrite` accepts new output.

#[test]
fn wrong_tables_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
