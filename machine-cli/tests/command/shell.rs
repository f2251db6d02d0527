//! A scratch folder in which to run the command, and a transcript of what it printed.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_machine");

pub struct Shell {
    folder: TempDir,
    pub variables: Vec<(&'static str, String)>,
    transcript: String,
}

#[derive(Debug, PartialEq)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: vec![("USER", "on-call".into())], transcript: String::new() }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let shell = Self::new();
        files.iter().for_each(|(name, text)| shell.write(name, text));
        shell
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program that sees none of the settings of whoever runs the tests.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "SystemRoot");
        command.current_dir(&self.folder).env_clear().envs(kept).envs(self.variables.iter().cloned());
        command
    }

    /// Runs `machine` with the words of `line`, and leaves it out of the transcript.
    pub fn output(&self, line: &str) -> Output {
        let output = self.command(PROGRAM).args(line.split_whitespace()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let is_control = |character: char| character.is_control() && character != '\n' || character == '\u{202e}';
        assert!(!stdout.contains(is_control) && !stderr.contains(is_control), "{line}: {stdout:?} {stderr:?}");
        Output { status: output.status.code().expect("a signal ended it"), stdout, stderr }
    }

    /// The result of a command that must succeed.
    #[track_caller]
    pub fn stdout(&self, line: &str) -> String {
        let output = self.output(line);
        assert_eq!(output.status, 0, "{line}: {}", output.stderr);
        output.stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        self.stdout(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs a command that must exit with `status`, and adds it to the transcript, with `!` before each line of stderr.
    #[track_caller]
    pub fn run(&mut self, line: &str, status: i32) {
        let output = self.output(line);
        assert_eq!(output.status, status, "{line}:\n{}{}", output.stdout, output.stderr);
        write!(self.transcript, "$ machine {line}\n{}", output.stdout).unwrap();
        output.stderr.lines().for_each(|line| writeln!(self.transcript, "{}", format!("! {line}").trim_end()).unwrap());
        self.transcript += &if status == 0 { "\n".into() } else { format!("[exit {status}]\n\n") };
    }

    /// Compares the transcript so far with the snapshot of this name.
    pub fn snapshot(&mut self, name: &str) {
        let filters = vec![
            (r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z", "YYYY-MM-DDThh:mm:ssZ"),
            (r"\b\d+(s|min|h|d) ago|\bin \d+(s|min|h|d)\b", "[age]"),
            (r"~[0-9a-f]{16}", "[key]"),
        ];
        insta::with_settings!({ filters => filters, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, std::mem::take(&mut self.transcript));
        });
    }
}
