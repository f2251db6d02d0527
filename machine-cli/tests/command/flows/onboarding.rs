// To review:
// - edge 3 leaves node "checks", and so stops its other branches
// - node "checks": name the fields that a branch's actions change in its `writes`
// - node "papers": name the fields that a branch's actions change in its `writes`

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What the flow's conditions read. The types are guessed from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OnboardingContext {
    pub risk: i64,
}

state_machine! {
    pub durable machine Onboarding {
        context: OnboardingContext,
        initial: Checks,
        terminal: [Opened, Refused],
        name: "onboarding",
    }

    states {
        Checks {
            label: "Check all at once",
            regions {
                ScoreBranch {
                    initial: Score,
                    terminal: [ScoreEnded],
                    writes: [],
                    states {
                        Score,
                        ScoreDecision,
                        Review,
                        ScoreEnded,
                    }
                }
                PapersBranch {
                    initial: Papers,
                    terminal: [PapersEnded],
                    writes: [],
                    states {
                        Papers {
                            regions {
                                PassportBranch {
                                    initial: Passport,
                                    terminal: [PassportEnded],
                                    writes: [],
                                    states {
                                        Passport,
                                        PassportEnded,
                                    }
                                }
                                AddressBranch {
                                    initial: Address,
                                    terminal: [AddressEnded],
                                    writes: [],
                                    states {
                                        Address,
                                        AddressEnded,
                                    }
                                }
                            }
                        }
                        PapersIn,
                        PapersEnded,
                    }
                }
            }
        }
    }

    transitions {
        Checks + done => Checked,
        Score => ScoreDecision { action: score }
        ScoreDecision => Refused { guard: ctx.risk > 80, priority: 1 }
        ScoreDecision => Review { guard: ctx.risk > 40, priority: 2 }
        ScoreDecision => ScoreEnded { guard: else }
        Review + Review => ScoreEnded,
        Papers + done => PapersIn,
        Passport + Passport => PassportEnded,
        Address + Address => AddressEnded,
        PapersIn => PapersEnded,
        Checked => Opened,
    }
}
