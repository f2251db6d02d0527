//! Runs part of a test in another process: the same test again, with its part in the environment.

use std::process::{Child, Command, Stdio};

const PART: &str = "MACHINE_TEST_CHILD";

/// In a child, the store's URL and the child's name.
pub fn part() -> Option<(String, String)> {
    let part = std::env::var(PART).ok()?;
    part.split_once(' ').map(|(name, url)| (url.to_owned(), name.to_owned()))
}

/// Starts `test` in a child, through the command `wrapper` if that is not empty.
pub fn spawn(wrapper: &[&str], test: &str, url: &str, name: &str) -> Child {
    let program = std::env::current_exe().unwrap().display().to_string();
    let line = [wrapper, &[&program, "--exact", test, "--include-ignored"]].concat();
    let mut command = Command::new(line[0]);
    command.args(&line[1..]).env(PART, format!("{name} {url}")).stdout(Stdio::piped()).spawn().unwrap()
}

pub fn expect_success(child: Child) {
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}
