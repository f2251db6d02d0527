//! The code generator behind `machine_runtime::state_machine!`.
