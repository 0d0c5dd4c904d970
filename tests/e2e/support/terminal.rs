//! Runs the program on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use super::{PROGRAM, Repo};

/// Our end and the program's.
fn open() -> [File; 2] {
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize {
        ws_row: 24,
        ws_col: 120,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are valid or null, and the descriptors are new.
    let ends = unsafe {
        assert_eq!(
            libc::openpty(
                &mut ours,
                &mut theirs,
                null_mut(),
                null_mut(),
                &raw mut size
            ),
            0
        );
        [ours, theirs].map(|end| File::from_raw_fd(end))
    };
    // Unlike the originals, clones are not inherited by what other tests start.
    ends.map(|end| end.try_clone().unwrap())
}

impl Repo<'_> {
    /// Types `keys`, and returns all that the screen was sent.
    pub fn in_terminal(&self, args: &[&str], keys: &str) -> String {
        let [mut screen, terminal] = open();
        let end = || terminal.try_clone().unwrap();
        let child = self
            .command(PROGRAM)
            .args(args)
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn();
        drop(terminal);
        screen.write_all(keys.as_bytes()).unwrap();
        let mut shown = Vec::new();
        // Linux ends the stream with an error.
        let _ = screen.read_to_end(&mut shown);
        child.unwrap().wait().unwrap();
        String::from_utf8_lossy(&shown).into()
    }
}
