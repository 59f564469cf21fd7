//! Turns intents into calls, adding just what makes them valid and free of races.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::intent::{
    Action, EVENTS, Intent, Means, Range, SHAPES, SIZES, STREAMS, THREADS, Work, is_timed,
};
use crate::checks::area::HostMemory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Allocate { buffer: usize },
    Free { buffer: usize },
    Acquire { stream: usize },
    Release { stream: usize },
    Work(Option<usize>, Work),
    Record { stream: usize, event: usize },
    Wait { stream: usize, event: usize },
    SyncStream { stream: usize, poll: bool },
    SyncEvent { event: usize, poll: bool },
}

#[derive(Clone, Debug)]
pub struct Step {
    pub thread: usize,
    pub call: Call,
    /// The steps whose calls must have returned: the last to name each of this one's objects.
    /// Apart from that, the threads run freely.
    pub after: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub steps: Vec<Step>,
    pub events: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Buffer(usize),
    Stream(usize),
    Event(usize),
}

impl Call {
    fn objects(self) -> Vec<Object> {
        use Object::*;
        match self {
            Self::Allocate { buffer } | Self::Free { buffer } => vec![Buffer(buffer)],
            Self::Acquire { stream }
            | Self::Release { stream }
            | Self::SyncStream { stream, .. } => {
                vec![Stream(stream)]
            }
            Self::Work(stream, work) => {
                work.buffers().into_iter().map(Buffer).chain(stream.map(Stream)).collect()
            }
            Self::Record { stream, event } | Self::Wait { stream, event } => {
                vec![Stream(stream), Event(event)]
            }
            Self::SyncEvent { event, .. } => vec![Event(event)],
        }
    }
}

/// The steps whose work comes before some point.
type Behind = BTreeSet<usize>;

#[derive(Default)]
struct Builder {
    steps: Vec<Step>,
    last_named: BTreeMap<Object, usize>,
    allocated: [bool; SIZES.len()],
    /// For each buffer, the step that last queued work on it, and that step's stream.
    pending: [Option<(usize, usize)>; SIZES.len()],
    /// What each thread has waited for.
    threads: [Behind; THREADS],
    /// The streams that are leased.
    streams: [Option<Behind>; STREAMS],
    events: Vec<Behind>,
}

impl Program {
    /// The program ends by reading and freeing every buffer, which also finishes all of its work.
    pub fn new(intents: &[Intent]) -> Self {
        let mut builder = Builder { events: vec![Behind::new(); EVENTS], ..Builder::default() };
        let frees = (0..SIZES.len()).map(|buffer| Action::Free { buffer });
        let releases = (0..STREAMS).map(|stream| Action::Release { stream });
        let end = frees.chain(releases).map(|action| Intent {
            thread: 0,
            action,
            means: Means::SyncStream,
        });
        intents.iter().copied().chain(end).for_each(|intent| builder.grant(intent));
        Self { steps: builder.steps, events: builder.events.len() }
    }
}

impl Builder {
    fn grant(&mut self, Intent { thread, action, means }: Intent) {
        match action {
            Action::Work(stream, work) => self.work(thread, stream, work, means),
            Action::Record { stream, event } => self.record(thread, stream, event),
            Action::Wait { stream, event } => self.wait(thread, stream, event),
            Action::Release { stream } if self.streams[stream].is_some() => {
                // Once the lease is over, only an event can tell when its work has finished.
                if self.pending.iter().flatten().any(|&(_, on)| on == stream) {
                    self.events.push(Behind::new());
                    self.record(thread, stream, self.events.len() - 1);
                }
                self.streams[stream] = None;
                self.push(thread, Call::Release { stream });
            }
            Action::Free { buffer } if self.allocated[buffer] => {
                let host = HostMemory::Ordinary;
                self.work(thread, None, Work::Download { from: Range::whole(buffer), host }, means);
                self.allocated[buffer] = false;
                self.push(thread, Call::Free { buffer });
            }
            Action::Release { .. } | Action::Free { .. } => {}
        }
    }

    fn work(&mut self, thread: usize, stream: Option<usize>, work: Work, means: Means) {
        for buffer in work.buffers() {
            if !std::mem::replace(&mut self.allocated[buffer], true) {
                self.push(thread, Call::Allocate { buffer });
                let host = HostMemory::Ordinary;
                let upload = Work::Upload { to: Range::whole(buffer), pattern: buffer as u8, host };
                self.push(thread, Call::Work(None, upload));
            }
            self.order(thread, stream, buffer, means);
        }
        let step = self.steps.len();
        if let Some(stream) = stream {
            self.lease(thread, stream).insert(step);
        }
        for buffer in work.buffers() {
            self.pending[buffer] = stream.map(|stream| (step, stream));
        }
        self.push(thread, Call::Work(stream, work));
    }

    /// Puts what `thread` does next on `stream` behind the last work on `buffer`.
    fn order(&mut self, thread: usize, stream: Option<usize>, buffer: usize, means: Means) {
        let behind = match stream {
            Some(stream) => self.lease(thread, stream).clone(),
            None => self.threads[thread].clone(),
        };
        let Some((step, other)) = self.pending[buffer].filter(|(step, _)| !behind.contains(step))
        else {
            return;
        };

        let poll = matches!(means, Means::PollEvent | Means::PollStream);
        // A stream that has only waited for the work serves too, and is the harder case.
        let covers = |&it: &usize| self.streams[it].as_ref().is_some_and(|it| it.contains(&step));
        let other = (0..STREAMS).filter(covers).max_by_key(|&it| it != other).unwrap_or(other);
        let on_stream = self.streams[other].as_ref().filter(|behind| behind.contains(&step));
        if let (Some(behind), Means::SyncStream | Means::PollStream) = (on_stream, means) {
            self.threads[thread].extend(behind);
            return self.push(thread, Call::SyncStream { stream: other, poll });
        }

        let recorded = self.events.iter().position(|behind| behind.contains(&step));
        let event = recorded.unwrap_or(step % EVENTS);
        if recorded.is_none() {
            self.record(thread, other, event);
        }
        if let (Some(stream), Means::WaitEvent) = (stream, means) {
            self.wait(thread, stream, event);
        } else {
            self.threads[thread].extend(&self.events[event]);
            self.push(thread, Call::SyncEvent { event, poll });
        }
    }

    fn wait(&mut self, thread: usize, stream: usize, event: usize) {
        let behind = self.events[event].clone();
        self.lease(thread, stream).extend(behind);
        self.push(thread, Call::Wait { stream, event });
    }

    fn record(&mut self, thread: usize, stream: usize, event: usize) {
        self.events[event] = self.lease(thread, stream).clone();
        self.push(thread, Call::Record { stream, event });
    }

    /// Gives what a call of `thread` on `stream` comes behind, after acquiring it if need be.
    fn lease(&mut self, thread: usize, stream: usize) -> &mut Behind {
        if self.streams[stream].is_none() {
            self.push(thread, Call::Acquire { stream });
        }
        self.streams[stream].get_or_insert_default()
    }

    fn push(&mut self, thread: usize, call: Call) {
        let index = self.steps.len();
        let objects = call.objects().into_iter();
        let after = objects.filter_map(|object| self.last_named.insert(object, index)).collect();
        self.steps.push(Step { thread, call, after });
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b{}[{:?}]", self.buffer, self.bytes())
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upload { to, pattern, host } => {
                write!(f, "copy_to_device {to} from {host}, pattern {pattern}")
            }
            Self::Download { from, host } => write!(f, "copy_to_host {from} into {host}"),
            Self::Count { over, shape } => {
                let (grid, block) = SHAPES[*shape];
                write!(f, "launch kit_count over {over}, grid {grid:?}, block {block:?}")
            }
            Self::Store { to, value } => write!(f, "launch kit_store to {to} with {value}"),
            Self::Delay { over } => write!(f, "zero a word, and launch kit_wait over {over}"),
            Self::Copy { to, from } => write!(f, "copy_on_device {to} from {from}"),
            Self::Fill { to, value } => write!(f, "fill {to} with {value:#04x}"),
            Self::Launch { over, operand } => {
                write!(f, "launch kit_mix over {over} with {operand}")
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Allocate { buffer } => {
                write!(f, "memory_alloc b{buffer}, {} bytes", SIZES[buffer])
            }
            Self::Free { buffer } => write!(f, "memory_free b{buffer}"),
            Self::Acquire { stream } => write!(f, "stream_acquire s{stream}"),
            Self::Release { stream } => write!(f, "stream_release s{stream}"),
            Self::Work(Some(stream), work) => write!(f, "{work} on s{stream}"),
            Self::Work(None, work) => write!(f, "{work}, blocking"),
            Self::Record { stream, event } => {
                let kind = if is_timed(event) { " (timed, from ABI 1.1)" } else { "" };
                write!(f, "event_record e{event}{kind} on s{stream}")
            }
            Self::Wait { stream, event } => write!(f, "stream_wait_event e{event} on s{stream}"),
            Self::SyncStream { stream, poll: false } => write!(f, "stream_sync s{stream}"),
            Self::SyncStream { stream, poll: true } => {
                write!(f, "stream_query s{stream} until done")
            }
            Self::SyncEvent { event, poll: false } => write!(f, "event_sync e{event}"),
            Self::SyncEvent { event, poll: true } => write!(f, "event_query e{event} until done"),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = self.steps.iter().zip(1..);
        steps.try_for_each(|(step, n)| write!(f, "\n{n:3}. thread {}: {}", step.thread, step.call))
    }
}

#[cfg(test)]
mod tests {
    use super::super::intent::Random;
    use super::*;

    /// Works out again, from the steps alone, what the contract guarantees about their order.
    fn assert_free_of_races(program: &Program) {
        // What has finished when each call returns.
        let mut returned: Vec<Behind> = Vec::new();
        let mut threads: [Behind; THREADS] = Default::default();
        let mut streams: [Option<Behind>; STREAMS] = Default::default();
        let mut events = vec![Behind::new(); program.events];
        let mut users: [Behind; SIZES.len()] = Default::default();
        for (index, step) in program.steps.iter().enumerate() {
            let done = &mut threads[step.thread];
            step.after.iter().for_each(|&earlier| done.extend(&returned[earlier]));
            match step.call {
                Call::Allocate { .. } => {}
                Call::Free { buffer } => assert!(users[buffer].is_subset(done), "{index}{program}"),
                Call::Acquire { stream } => assert!(streams[stream].replace([].into()).is_none()),
                Call::Release { stream } => assert!(streams[stream].take().is_some()),
                Call::Work(stream, work) => {
                    let earlier = done.clone();
                    let behind = stream.map_or(&mut *done, |s| streams[s].as_mut().unwrap());
                    behind.extend(earlier);
                    behind.insert(index);
                    for buffer in work.buffers() {
                        assert!(users[buffer].is_subset(behind), "{index}{program}");
                        users[buffer].insert(index);
                    }
                }
                Call::Record { stream, event } => events[event] = streams[stream].clone().unwrap(),
                Call::Wait { stream, event } => {
                    streams[stream].as_mut().unwrap().extend(&events[event])
                }
                Call::SyncStream { stream, .. } => done.extend(streams[stream].as_ref().unwrap()),
                Call::SyncEvent { event, .. } => done.extend(&events[event]),
            }
            returned.push(done.clone());
        }
        assert!(streams.iter().all(Option::is_none));
    }

    #[test]
    fn no_program_has_a_race() {
        for seed in 0..300 {
            let mut random = Random(seed);
            let intents: Vec<_> = (0..seed % 60).map(|_| random.intent()).collect();
            assert_free_of_races(&Program::new(&intents));
        }
    }
}
