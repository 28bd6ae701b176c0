//! Owning processes: adopting them, finding them and ending with them.

use std::{collections::HashMap, ffi::CString, fs, io, path::PathBuf};

use rustix::process::{self, Pid, Signal};

/// Names the running image even after an upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() { Ok(link) } else { std::env::current_exe() }
}

pub fn name_process(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = rustix::thread::set_name(&name);
    }
}

/// Makes orphaned descendants children of this process, however they detached themselves.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub fn die_with_parent(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // The parent may have died before the request was made.
    if process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Closes inherited descriptors. The caller must own none at or above `first`.
pub fn close_descriptors_from(first: u32) {
    // SAFETY: the call takes no pointers, and no Rust value owns these descriptors.
    if unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) } != 0 {
        // Kernels before 5.9 have no close_range.
        for descriptor in first as i32..1024 {
            // SAFETY: as above.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// Every living process below this one, parents first.
pub fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<(i32, bool)>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let Ok(stat) = fs::read(entry.path().join("stat")) else { continue };
        // The state and the parent follow the name, which may itself hold brackets and spaces.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        if let Some(parent) = fields.get(1).and_then(|parent| parent.parse().ok()) {
            // A process whose first thread has ended shows as a zombie while its other threads run.
            let alive = fields[0] != "Z" || fields.get(17) != Some(&"1");
            children.entry(parent).or_default().push((pid, alive));
        }
    }
    let mut found = children.remove(&process::getpid().as_raw_pid()).unwrap_or_default();
    let mut next = 0;
    while let Some(&(pid, _)) = found.get(next) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found.into_iter().filter(|(_, alive)| *alive).filter_map(|(pid, _)| Pid::from_raw(pid)).collect()
}
