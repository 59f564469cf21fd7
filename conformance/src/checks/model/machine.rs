//! Runs a program on the plugin, each of its threads on a real one.

use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use super::Fault;
use super::intent::{COUNTED, Range, SHAPES, SIZES, STREAMS, THREADS, Work, is_timed};
use super::program::{Call, Program};
use super::reference::{self, Host};
use crate::check::{Checked, Stop};
use crate::checks::area::HostMemory;
use crate::checks::shapes::Counter;
use crate::kernels::calls;
use crate::subject::{
    self, Buffer, Event, Kernel, Kit, Queue, Shape, Staging, Stream, eventually, lock,
};

/// Long enough for the calls after it to be made while it runs.
const DELAY: Duration = Duration::from_micros(300);

/// What the programs launch.
pub struct Kernels<'a> {
    kit: &'a Kit<'a>,
    counter: Counter<'a>,
    /// Opened without the padding after its arguments.
    store: Kernel<'a>,
}

impl<'a> Kernels<'a> {
    pub fn new(kit: &'a Kit<'a>) -> subject::Call<Self> {
        kit.looks_for(DELAY)?;
        let counter = Counter::new(kit.device, &kit.module)?;
        Ok(Self { kit, counter, store: kit.module.kernel(&calls::store(0, 0).unpadded())? })
    }
}

/// The fields are dropped in this order, so that streams finish before their memory goes. No lock
/// is ever contended: the program orders the steps that name one object.
struct Machine<'a> {
    streams: [Mutex<Option<Stream<'a>>>; STREAMS],
    events: Vec<Event<'a>>,
    buffers: [Mutex<Option<Buffer<'a>>>; SIZES.len()],
    pinned: Staging<'a>,
    pageable: Staging<'a>,
    kernels: &'a Kernels<'a>,
    host: &'a Host,
}

/// Gives the host's memory as the program leaves it.
pub fn run(kernels: &Kernels, program: &Program, host: &Host) -> Result<Vec<u8>, Fault> {
    let machine =
        Machine::new(kernels, program, host).map_err(|stop| fault(stop, "the first call"))?;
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
    for (step, range) in program.steps.iter().zip(&host.ranges) {
        if let Call::Work(_, Work::Download { host: HostMemory::Pinned, .. }) = step.call {
            bytes[range.clone()].copy_from_slice(&pinned[range.clone()]);
        }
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
    fn new(kernels: &'a Kernels, program: &Program, host: &'a Host) -> Checked<Self> {
        let kit = kernels.kit;
        let event = |event| match is_timed(event) && kit.device.table().has_minor(1) {
            true => kit.device.timed_event(),
            false => kit.device.event(),
        };
        // A byte more, so that no allocation is empty.
        let bytes = [host.bytes.as_slice(), &[0]].concat();
        Ok(Self {
            streams: Default::default(),
            events: (0..program.events).map(event).collect::<Result<_, _>>()?,
            buffers: Default::default(),
            pinned: kit.device.pinned(&bytes)?,
            pageable: kit.device.pageable(&bytes),
            kernels,
            host,
        })
    }

    fn call(&self, index: usize, call: Call) -> Checked {
        let device = self.kernels.kit.device;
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
        let span = |host| [&self.pinned, &self.pageable][host as usize].span(range);
        let Kernels { kit, counter, store } = self.kernels;
        match work {
            Work::Upload { to, host, .. } => queue.upload(address(to), span(host)),
            Work::Download { from, host } => queue.download(span(host), address(from)),
            Work::Count { over, shape } => {
                let shape = Shape { grid: SHAPES[shape].0, block: SHAPES[shape].1, shared: 0 };
                match kit.device.fit(shape) == shape {
                    true => counter.launch(queue, shape, address(over)),
                    false => {
                        kit.mix_words(queue, address(over), COUNTED as u64, reference::ADD_ONE)
                    }
                }
            }
            Work::Store { to, value } => {
                queue.launch(store, Shape::ONE, &calls::store(address(to), value).unpadded().args)
            }
            Work::Delay { over } => {
                queue.fill(address(over), 0, 4)?;
                kit.delay(queue, address(over), DELAY)
            }
            Work::Copy { to, from } => queue.copy(address(to), address(from), to.length),
            Work::Fill { to, value } => queue.fill(address(to), value, to.length),
            Work::Launch { over, operand } => {
                let words = over.length as u64 / 4;
                kit.mix_words(queue, address(over), words, reference::mix(operand))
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
