//! Signals a process and its descendants. A process group would miss those that start a session of
//! their own, as every Postgres backend does.

use nix::sys::signal::{Signal, kill};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub fn signal(root: u32, signal: Signal) {
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );

    let mut waiting = vec![Pid::from_u32(root)];
    while let Some(pid) = waiting.pop() {
        // The only failure is that it has gone already.
        let _ = kill(nix::unistd::Pid::from_raw(pid.as_u32().cast_signed()), signal);
        let children = system.processes().values().filter(|process| process.parent() == Some(pid));
        waiting.extend(children.map(|child| child.pid()));
    }
}
