//! Which of a program's calls may start: first in, first out, 8 at once, as if run in order.

use std::collections::VecDeque;

use crate::commands::Access;

pub const SLOTS: usize = 8;

pub struct Scheduler<T> {
    waiting: VecDeque<(u32, T)>,
    /// While a checkpoint is open, only the calls here are considered.
    in_checkpoint: Option<VecDeque<(u32, T)>>,
    running: Vec<(u32, Access)>,
}

impl<T> Scheduler<T> {
    pub fn new() -> Self {
        Self { waiting: VecDeque::new(), in_checkpoint: None, running: Vec::new() }
    }

    pub fn submit(&mut self, id: u32, call: T, belongs_to_checkpoint: bool) {
        self.in_checkpoint
            .as_mut()
            .filter(|_| belongs_to_checkpoint)
            .unwrap_or(&mut self.waiting)
            .push_back((id, call));
    }

    /// The next call, if it may start now. `access` resolves paths, so it is not asked while anything
    /// runs that could change what they mean. While it cannot tell yet, the call waits, and all behind it.
    pub fn start_next(&mut self, access: impl FnOnce(&T) -> Option<Access>) -> Option<(u32, T)> {
        if self.running.len() == SLOTS
            || self.running.iter().any(|(_, access)| matches!(access, Access::Barrier | Access::ChangeAny))
        {
            return None;
        }
        let queue = self.in_checkpoint.as_mut().unwrap_or(&mut self.waiting);
        let (id, access) = queue.front().and_then(|(id, call)| Some((*id, access(call)?)))?;
        if !self.running.iter().all(|(_, other)| access.may_overlap(other)) {
            return None;
        }
        self.running.push((id, access));
        queue.pop_front()
    }

    pub fn finish(&mut self, id: u32) {
        self.running.retain(|(running, _)| *running != id);
    }

    pub fn open_checkpoint(&mut self) {
        self.in_checkpoint = Some(VecDeque::new());
    }

    pub fn close_checkpoint(&mut self) {
        self.waiting.extend(self.in_checkpoint.take().into_iter().flatten());
    }
}
