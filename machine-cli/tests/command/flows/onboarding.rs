use machine_runtime::state_machine;
