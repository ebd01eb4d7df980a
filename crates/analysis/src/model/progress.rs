//! How far the reading has got.

/// Is told the bytes that have been read, and how many there are in all.
pub(crate) type Tell = std::rc::Rc<dyn Fn(u64, u64)>;

#[derive(Default)]
pub(crate) struct Progress {
    done: u64,
    total: u64,
    tell: Option<Tell>,
}

impl Progress {
    pub(crate) fn start(&mut self, total: u64, tell: Option<Tell>) {
        *self = Self { done: 0, total, tell };
    }

    pub(crate) fn done(&self) -> u64 {
        self.done
    }

    pub(crate) fn advance(&mut self, bytes: u64) {
        self.reach(self.done.saturating_add(bytes));
    }

    pub(crate) fn reach(&mut self, bytes: u64) {
        self.done = bytes.min(self.total);
        self.tell.iter().for_each(|tell| tell(self.done, self.total));
    }
}
