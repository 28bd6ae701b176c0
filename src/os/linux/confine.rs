//! What the kernel enforces: seccomp for workers and sockets, Landlock for commands' writes.

use std::{io, path::PathBuf};

use landlock::{ABI, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus};
use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// Leaves the process able to compute, use the descriptors that it has, and exit.
pub fn seal_worker() -> io::Result<()> {
    let allowed = [
        libc::SYS_read,
        libc::SYS_write,
        libc::SYS_recvfrom,
        libc::SYS_sendto,
        libc::SYS_ppoll,
        libc::SYS_close,
        libc::SYS_brk,
        libc::SYS_mmap,
        libc::SYS_mremap,
        libc::SYS_munmap,
        libc::SYS_mprotect,
        libc::SYS_madvise,
        libc::SYS_futex,
        libc::SYS_sched_yield,
        libc::SYS_clock_gettime,
        libc::SYS_getrandom,
        libc::SYS_rt_sigreturn,
        libc::SYS_rt_sigprocmask,
        libc::SYS_restart_syscall,
        libc::SYS_exit,
        libc::SYS_exit_group,
    ];
    let rules = allowed.map(|call| (call, Vec::new()));
    apply(rules, SeccompAction::Errno(libc::EPERM as u32), SeccompAction::Allow)
}

/// Refuses every socket but Unix and netlink ones, to this process and all that it starts.
pub fn deny_ip_sockets() -> io::Result<()> {
    let other_than = |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let remote = || SeccompRule::new(vec![other_than(libc::AF_UNIX)?, other_than(libc::AF_NETLINK)?]);
    let mut rules = Vec::new();
    // The x32 numbers reach the same calls, and io_uring makes sockets without calling `socket`.
    for table in if cfg!(target_arch = "x86_64") { &[0, 0x4000_0000][..] } else { &[0] } {
        rules.push((table | libc::SYS_socket, vec![remote().map_err(io::Error::other)?]));
        rules.push((table | libc::SYS_io_uring_setup, Vec::new()));
    }
    apply(rules, SeccompAction::Allow, SeccompAction::Errno(libc::EACCES as u32))
}

fn apply(
    rules: impl IntoIterator<Item = (i64, Vec<SeccompRule>)>,
    otherwise: SeccompAction,
    matched: SeccompAction,
) -> io::Result<()> {
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(rules.into_iter().collect(), otherwise, matched, architecture);
    let program = filter.and_then(BpfProgram::try_from).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

pub fn seccomp_available() -> bool {
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: this operation only reads the one `u32` that it is pointed at.
    unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action) == 0 }
}

/// The kernel's Landlock version, if it can confine writes. Before 3 it cannot stop `truncate`.
pub fn landlock_version() -> Option<i64> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and makes no descriptor.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_VERSION) };
    (version >= 3).then_some(version)
}

/// Refuses writes outside `granted`, to this process and all that it starts. A path that is
/// missing, or has come to lead through a symlink, is not granted.
pub fn limit_writes_to(granted: &[PathBuf]) -> io::Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    // A device node made in a granted folder would open a whole disk.
    let rights = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let rules = granted.iter().filter_map(|path| {
        let place =
            fs::openat2(fs::CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
                .ok()?;
        let is_folder = FileType::from_raw_mode(fs::fstat(&place).ok()?.st_mode) == FileType::Directory;
        let rights = if is_folder { rights } else { rights & AccessFs::from_file(ABI::V3) };
        Some(Ok::<_, RulesetError>(PathBeneath::new(place, rights)))
    });
    let restrict = || Ruleset::default().handle_access(writes)?.create()?.add_rules(rules)?.restrict_self();
    match restrict().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("this kernel does not enforce Landlock")),
        _ => Ok(()),
    }
}
