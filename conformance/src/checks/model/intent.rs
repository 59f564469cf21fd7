//! Random actions. Any list of them makes a valid program, so a list shrinks by dropping some.

use crate::checks::area::HostMemory;

pub const THREADS: usize = 3;
pub const STREAMS: usize = 3;
/// The events that are recorded again and again.
pub const EVENTS: usize = 2;
/// The bytes in each buffer: multiples of 4, since the kernel works on words.
pub const SIZES: [usize; 3] = [4096, 1028, 260];

/// The threads of each of the [`SHAPES`].
pub const COUNTED: usize = 48;
/// Grids and blocks of equal size. Few blocks differ, since a driver may compile for each.
pub const SHAPES: [([u64; 3], [u32; 3]); 7] = [
    ([2, 1, 1], [24, 1, 1]),
    ([2, 1, 1], [4, 6, 1]),
    ([1, 2, 1], [4, 6, 1]),
    ([1, 2, 1], [4, 3, 2]),
    ([1, 1, 2], [4, 3, 2]),
    ([4, 3, 4], [1, 1, 1]),
    ([3, 4, 4], [1, 1, 1]),
];

/// Whether an event is a timed one, on a device that has those.
pub fn is_timed(event: usize) -> bool {
    event % 2 == 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub buffer: usize,
    pub offset: usize,
    pub length: usize,
}

impl Range {
    pub fn whole(buffer: usize) -> Self {
        Self { buffer, offset: 0, length: SIZES[buffer] }
    }

    pub fn bytes(self) -> std::ops::Range<usize> {
        self.offset..self.offset + self.length
    }
}

/// Something that the device does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Upload {
        to: Range,
        pattern: u8,
        host: HostMemory,
    },
    Download {
        from: Range,
        host: HostMemory,
    },
    Copy {
        to: Range,
        from: Range,
    },
    Fill {
        to: Range,
        value: u8,
    },
    /// Runs the kernel, which depends on order, over the words of a range.
    Launch {
        over: Range,
        operand: u32,
    },
    /// Has each thread of one of the [`SHAPES`] add 1 to its word. A stray adds to the last.
    Count {
        over: Range,
        shape: usize,
    },
    /// Stores a word, from 10 bytes of arguments.
    Store {
        to: Range,
        value: u16,
    },
    /// Clears a word, and runs a kernel that takes a while and sets the next two to 1.
    Delay {
        over: Range,
    },
}

impl Work {
    pub fn buffers(self) -> Vec<usize> {
        match self {
            Self::Copy { to, from } => vec![to.buffer, from.buffer],
            Self::Upload { to: range, .. }
            | Self::Download { from: range, .. }
            | Self::Fill { to: range, .. }
            | Self::Count { over: range, .. }
            | Self::Store { to: range, .. }
            | Self::Delay { over: range }
            | Self::Launch { over: range, .. } => vec![range.buffer],
        }
    }
}

/// How to get behind earlier work on another stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    WaitEvent,
    SyncEvent,
    PollEvent,
    SyncStream,
    PollStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Work on a stream, or blocking.
    Work(Option<usize>, Work),
    Record {
        stream: usize,
        event: usize,
    },
    /// Whether or not later work needs it.
    Wait {
        stream: usize,
        event: usize,
    },
    Release {
        stream: usize,
    },
    Free {
        buffer: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intent {
    pub thread: usize,
    pub action: Action,
    pub means: Means,
}

/// SplitMix64. It is written out so that a seed means the same in every build.
pub struct Random(pub u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn intent(&mut self) -> Intent {
        use Means::*;
        let (stream, buffer) = (self.below(STREAMS), self.below(SIZES.len()));
        let action = match self.below(20) {
            0 => Action::Free { buffer },
            1 => Action::Release { stream },
            2 | 3 => Action::Record { stream, event: self.below(EVENTS) },
            4 | 5 => Action::Wait { stream, event: self.below(EVENTS) },
            6 | 7 => Action::Work(None, self.work(buffer)),
            _ => Action::Work(Some(stream), self.work(buffer)),
        };
        // Mostly on the device, since a wait on the host leaves less in flight.
        let on_host = [SyncEvent, PollEvent, SyncStream, PollStream];
        let means = on_host.get(self.below(12)).copied().unwrap_or(WaitEvent);
        Intent { thread: self.below(THREADS), action, means }
    }

    fn work(&mut self, buffer: usize) -> Work {
        let length = 1 + self.below(SIZES[buffer]);
        let range = self.range(buffer, length);
        let host = HostMemory::ALL[self.below(2)];
        match self.below(12) {
            0 | 1 => Work::Upload { to: range, pattern: self.below(256) as u8, host },
            2 | 3 => Work::Download { from: range, host },
            6 => Work::Count {
                over: self.words(buffer, COUNTED + 1),
                shape: self.below(SHAPES.len()),
            },
            7 => Work::Store { to: self.words(buffer, 1), value: self.below(1 << 16) as u16 },
            8 => Work::Delay { over: self.words(buffer, 3) },
            4 | 5 => Work::Fill { to: range, value: self.below(256) as u8 },
            9 => {
                let other = (buffer + 1 + self.below(SIZES.len() - 1)) % SIZES.len();
                let length = length.min(SIZES[other]);
                Work::Copy { to: Range { length, ..range }, from: self.range(other, length) }
            }
            _ => Work::Launch {
                over: Range {
                    buffer,
                    offset: range.offset / 4 * 4,
                    length: length.div_ceil(4) * 4,
                },
                operand: 1 + self.below(1000) as u32,
            },
        }
    }

    fn words(&mut self, buffer: usize, count: usize) -> Range {
        let range = self.range(buffer, 4 * count);
        Range { offset: range.offset / 4 * 4, ..range }
    }

    fn range(&mut self, buffer: usize, length: usize) -> Range {
        Range { buffer, offset: self.below(SIZES[buffer] - length + 1), length }
    }
}

/// Makes `intents` shorter and plainer for as long as `fails` says that they still fail.
pub fn shrink(mut intents: Vec<Intent>, mut fails: impl FnMut(&[Intent]) -> bool) -> Vec<Intent> {
    let mut chunk = intents.len().div_ceil(2).max(1);
    loop {
        let before = intents.clone();
        for start in (0..intents.len()).step_by(chunk).rev() {
            let mut fewer = intents.clone();
            fewer.drain(start..intents.len().min(start + chunk));
            if fails(&fewer) {
                intents = fewer;
            }
        }
        if chunk == 1 {
            for index in 0..intents.len() {
                let mut plainer = intents.clone();
                plainer[index].thread = 0;
                if plainer != intents && fails(&plainer) {
                    intents = plainer;
                }
            }
            if intents == before {
                return intents;
            }
        }
        chunk = chunk.div_ceil(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_leaves_only_what_the_failure_needs() {
        let mut random = Random(7);
        let intents: Vec<_> = (0..60).map(|_| random.intent()).collect();
        let is_work = |intent: &&Intent| matches!(intent.action, Action::Work(..));
        let needed: Vec<_> = intents.iter().filter(is_work).step_by(17).map(|i| i.action).collect();
        let has =
            |list: &[Intent], action: &Action| list.iter().any(|intent| intent.action == *action);
        let shrunk = shrink(intents, |list| needed.iter().all(|action| has(list, action)));
        assert_eq!(shrunk.iter().map(|intent| intent.action).collect::<Vec<_>>(), needed);
        assert!(needed.len() > 1 && shrunk.iter().all(|intent| intent.thread == 0));
    }
}
