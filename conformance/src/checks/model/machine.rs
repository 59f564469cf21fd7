//! Runs a program on the plugin, each of its threads on a real one.

use std::sync::{Mutex, OnceLock};
use std::thread;

use super::Fault;
use super::intent::{Range, SIZES, STREAMS, THREADS, Work};
use super::program::{Call, Program};
use super::reference::{self, Host};
use crate::check::{Checked, Stop};
use crate::subject::{self, Buffer, Event, Kit, Queue, Staging, Stream, eventually, lock};

/// The fields are dropped in this order, so that streams finish before their memory goes. No lock
/// is ever contended: the program orders the steps that name one object.
struct Machine<'a> {
    streams: [Mutex<Option<Stream<'a>>>; STREAMS],
    events: Vec<Event<'a>>,
    buffers: [Mutex<Option<Buffer<'a>>>; SIZES.len()],
    pinned: Staging<'a>,
    pageable: Staging<'a>,
    kit: &'a Kit<'a>,
    host: &'a Host,
}

/// Gives the host's memory as the program leaves it.
pub fn run(kit: &Kit, program: &Program, host: &Host) -> Result<Vec<u8>, Fault> {
    let machine = Machine::new(kit, program, host).map_err(|stop| fault(stop, "the first call"))?;
    let returned: Vec<_> = program.steps.iter().map(|_| OnceLock::new()).collect();
    let failure = OnceLock::new();
    let run_thread = |thread| {
        let steps = program.steps.iter().enumerate();
        for (index, step) in steps.filter(|(_, step)| step.thread == thread) {
            step.after.iter().for_each(|&earlier| *returned[earlier].wait());
            if failure.get().is_none()
                && let Err(stop) = machine.call(index, step.call)
            {
                failure.get_or_init(|| fault(stop, &format!("call {}", index + 1)));
            }
            returned[index].get_or_init(|| ());
        }
    };
    thread::scope(|scope| {
        for thread in 1..THREADS {
            scope.spawn(move || run_thread(thread));
        }
        run_thread(0);
    });

    if let Some(fault) = failure.into_inner() {
        // Released streams may still be using the memory. A second failure would add nothing.
        machine.events.iter().for_each(|event| drop(event.sync()));
        return Err(fault);
    }
    let mut bytes = machine.pageable.read();
    let pinned = machine.pinned.read();
    for range in host.ranges.iter().filter(|range| reference::is_pinned(range)) {
        bytes[range.clone()].copy_from_slice(&pinned[range.clone()]);
    }
    Ok(bytes)
}

fn fault(stop: Stop, place: &str) -> Fault {
    match stop {
        Stop::Broken { expected, actual, .. } => {
            Fault { expected: format!("{expected} at {place}"), actual }
        }
        Stop::Skip(_, why) => Fault { expected: format!("{place} to run"), actual: why },
    }
}

impl<'a> Machine<'a> {
    /// Everything that is not in the program is made first, since making it may wait for work.
    fn new(kit: &'a Kit, program: &Program, host: &'a Host) -> Checked<Self> {
        // A byte more, so that no allocation is empty.
        let bytes = [host.bytes.as_slice(), &[0]].concat();
        Ok(Self {
            streams: Default::default(),
            events: (0..program.events).map(|_| kit.device.event()).collect::<Result<_, _>>()?,
            buffers: Default::default(),
            pinned: kit.device.pinned(&bytes)?,
            pageable: kit.device.pageable(&bytes),
            kit,
            host,
        })
    }

    fn call(&self, index: usize, call: Call) -> Checked {
        let device = self.kit.device;
        match call {
            Call::Allocate { buffer } => {
                *lock(&self.buffers[buffer]) = Some(device.alloc(SIZES[buffer])?)
            }
            Call::Free { buffer } => *lock(&self.buffers[buffer]) = None,
            Call::Acquire { stream } => *lock(&self.streams[stream]) = Some(device.acquire()?),
            Call::Release { stream } => {
                lock(&self.streams[stream]).take().expect(VALID).release()?
            }
            Call::Work(None, work) => self.work(index, &device.blocking(), work)?,
            Call::Work(Some(stream), work) => self.on(stream, |it| self.work(index, it, work))?,
            Call::Record { stream, event } => {
                self.on(stream, |it| it.record(&self.events[event]))?
            }
            Call::Wait { stream, event } => {
                self.on(stream, |it| it.wait_for(&self.events[event]))?
            }
            Call::SyncStream { stream, poll: false } => self.on(stream, |it| it.sync())?,
            Call::SyncStream { stream, poll: true } => poll(|| self.on(stream, |it| it.is_done()))?,
            Call::SyncEvent { event, poll: false } => self.events[event].sync()?,
            Call::SyncEvent { event, poll: true } => poll(|| self.events[event].is_done())?,
        }
        Ok(())
    }

    fn on<T>(&self, stream: usize, call: impl FnOnce(&Stream) -> T) -> T {
        call(lock(&self.streams[stream]).as_ref().expect(VALID))
    }

    fn work(&self, index: usize, queue: &Queue, work: Work) -> subject::Call {
        let address = |range: Range| {
            lock(&self.buffers[range.buffer]).as_ref().expect(VALID).address + range.offset as u64
        };
        let range = self.host.ranges[index].clone();
        let host = if reference::is_pinned(&range) { &self.pinned } else { &self.pageable };
        match work {
            Work::Upload { to, .. } => queue.upload(address(to), host.span(range)),
            Work::Download { from } => queue.download(host.span(range), address(from)),
            Work::Copy { to, from } => queue.copy(address(to), address(from), to.length),
            Work::Fill { to, value } => queue.fill(address(to), value, to.length),
            Work::Launch { over, operand } => {
                let words = over.length as u64 / 4;
                self.kit.mix_words(queue, address(over), words, reference::mix(operand))
            }
        }
    }
}

const VALID: &str = "a program makes each object before it uses it";

fn poll(is_done: impl FnMut() -> subject::Call<bool>) -> Checked {
    match eventually(is_done)? {
        true => Ok(()),
        false => Err(Stop::broken(
            "the work to finish while it is polled",
            "no end to it in half a minute",
        )),
    }
}
