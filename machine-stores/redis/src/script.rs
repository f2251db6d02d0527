//! The commands. Each is a Lua script, because it must compare and change in one step.

use std::time::Duration;

use machine_runtime::store::{InstanceKey, Timestamp};
use redis::Cmd;

const ACQUIRE: &str = "return (redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) \
                       or redis.call('GET', KEYS[1]) == ARGV[1]) and 1 or 0";
const RENEW: &str = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0";
const RELEASE: &str = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";

/// One owner's interest in one lock.
pub(crate) struct Claim {
    key: String,
    owner: u64,
}

impl Claim {
    pub(crate) fn new(InstanceKey { machine, id, .. }: &InstanceKey, owner: u64) -> Self {
        // The length says where the machine's name ends, whatever it holds.
        Self { key: format!("machine:lock:{}:{machine}:{id}", machine.len()), owner }
    }

    /// A lock of no instance, to find out whether the server grants any.
    pub(crate) fn probe() -> Self {
        Self { key: "machine:lock:probe".into(), owner: 0 }
    }

    pub(crate) fn acquire(&self, lifetime: Duration) -> Cmd {
        self.command(ACQUIRE, lifetime)
    }

    pub(crate) fn renew(&self, lifetime: Duration) -> Cmd {
        self.command(RENEW, lifetime)
    }

    pub(crate) fn release(&self) -> Cmd {
        self.command(RELEASE, Duration::ZERO)
    }

    fn command(&self, script: &str, lifetime: Duration) -> Cmd {
        // Redis refuses a lifetime of zero.
        let millis = Timestamp::delay_millis(lifetime).max(1);
        let mut command = redis::cmd("EVAL");
        command.arg(script).arg(1).arg(&self.key).arg(self.owner).arg(millis);
        command
    }
}
