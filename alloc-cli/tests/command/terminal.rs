//! The progress line and Ctrl-C, with standard error on a pseudo-terminal.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};

use crate::Folder;
use crate::search::hard_trace;

/// Starts a long search, and waits until its progress line shows a height.
fn searching(folder: &Folder, options: &str) -> (Child, BufReader<File>) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = pty::openpt(flags).unwrap();
    pty::unlockpt(&screen).unwrap();
    let terminal = File::options()
        .write(true)
        .open(pty::ptsname(&screen, []).unwrap().to_str().unwrap());
    let child = Command::new(env!("CARGO_BIN_EXE_tensor-alloc"))
        .args("plan trace.csv --threads 1 --time-limit 5m".split(' '))
        .args(options.split(' '))
        .current_dir(&folder.0)
        .stdout(Stdio::piped())
        .stderr(terminal.unwrap())
        .spawn()
        .unwrap();
    let mut screen = BufReader::new(File::from(screen));
    let mut lines = (&mut screen)
        .split(b'\r')
        .map(|line| String::from_utf8(line.unwrap()).unwrap());
    let line = lines.find(|line| line.starts_with("height ")).unwrap();
    assert!(
        line.contains(", bound 1") && line.trim_end().ends_with(" s"),
        "{line}"
    );
    (child, screen)
}

fn interrupt(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

#[test]
fn ctrl_c_saves_the_best_plan_so_far() {
    let folder = Folder::new(&hard_trace());
    let (child, _screen) = searching(&folder, "-o plan.csv --json");
    interrupt(&child);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["interrupted"], true);
    let verified = folder.run("verify plan.csv --json", 0).json();
    assert_eq!(verified["height"], report["height"]);
}

#[test]
fn a_second_ctrl_c_quits() {
    let folder = Folder::new(&hard_trace());
    let (mut child, _screen) = searching(&folder, "-o -");
    interrupt(&child);
    // The rest of the plan stays unread, so the command cannot finish.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    while child.try_wait().unwrap().is_none() {
        interrupt(&child);
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
