//! Streams, and the scheduler that runs no more of their work than a caller has asked about.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crate::code::{self, Code, Result, require};
use crate::driver::live;
use crate::{Call, Handle, State, Vendor, Work, misuse, note};

/// The moment at which a stream has finished so many entries.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    stream: Handle,
    count: u64,
}

#[derive(Debug)]
pub(crate) struct Stream {
    pub context: Handle,
    /// Whether a caller has yet to destroy it. The default stream has no owner.
    pub owned: bool,
    /// Whether it is ordered with the default stream.
    blocking: bool,
    queue: VecDeque<Work>,
    finished: u64,
    /// How many entries may run.
    wanted: u64,
    /// The entry at the front of the queue, once it has started.
    running: Option<Running>,
    /// Whether anything was queued since the last sync or query.
    unfenced: bool,
}

#[derive(Debug)]
enum Running {
    /// The device process's ticket.
    Kernel(u64),
    Callback(JoinHandle<()>),
}

impl Stream {
    /// With a status, the callbacks that have not started are called with it.
    pub fn drop_work(&mut self, status: Option<Code>) {
        self.finished += self.queue.len() as u64;
        let started = usize::from(self.running.take().is_some());
        for work in self.queue.drain(..).skip(started) {
            if let (Work::Callback(callback), Some(status)) = (work, status) {
                _ = callback.start(status).join();
            }
        }
    }
}

impl State {
    /// Makes a stream. The only flag, 1, makes it non-blocking.
    pub fn create_stream(&mut self, context: Handle, flags: u32) -> Result<Handle> {
        require(flags <= 1, code::INVALID_VALUE)?;
        if flags == 0 {
            note("made a blocking stream");
        }
        let handle = self.insert_stream(context, true);
        self.stream_mut(handle).blocking = flags == 0;
        Ok(handle)
    }

    pub(crate) fn insert_stream(&mut self, context: Handle, owned: bool) -> Handle {
        let (handle, queue) = (self.new_handle(), VecDeque::new());
        let stream = Stream {
            context,
            owned,
            blocking: false,
            queue,
            finished: 0,
            wanted: 0,
            running: None,
            unfenced: false,
        };
        self.streams.insert(handle, stream);
        handle
    }

    /// Destroys a stream. Under CUDA its work goes on; HIP does not promise that.
    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        let stream = live(self.streams.get(&handle).filter(|it| it.owned), "stream", handle);
        self.usable(stream.context)?;
        if stream.queue.is_empty() {
            self.streams.remove(&handle);
        } else if self.vendor == Vendor::Hip {
            misuse!("the stream is destroyed with unfinished work");
        } else {
            self.stream_mut(handle).owned = false;
        }
        Ok(())
    }

    /// The stream that a caller means, and its context. 0, 1 and 2 mean the default stream of the
    /// `current` context.
    pub fn resolve_stream(&self, current: Handle, handle: Handle) -> Result<(Handle, Handle)> {
        if handle <= 2 {
            note("used the default stream");
            return Ok((self.contexts[&self.usable(current)?].default_stream, current));
        }
        let stream = live(self.streams.get(&handle).filter(|it| it.owned), "stream", handle);
        Ok((handle, self.usable(stream.context)?))
    }

    /// Queues work on a resolved stream.
    pub fn enqueue(&mut self, handle: Handle, work: Work) -> Result {
        if work.check(self)? {
            let waits = self.implicit_order(handle).into_iter().map(Work::Wait);
            let stream = self.stream_mut(handle);
            stream.queue.extend(waits.chain([work]));
            stream.unfenced = true;
        }
        Ok(())
    }

    /// What the default stream and the blocking streams must wait for in each other.
    fn implicit_order(&self, handle: Handle) -> Vec<Point> {
        let Stream { context, blocking, .. } = self.streams[&handle];
        let default = self.contexts[&context].default_stream;
        match (handle == default, blocking) {
            (true, _) => self.ends(|other| other.context == context && other.blocking),
            (_, true) => vec![self.end_of(default)],
            _ => Vec::new(),
        }
    }

    pub(crate) fn end_of(&self, handle: Handle) -> Point {
        let stream = &self.streams[&handle];
        Point { stream: handle, count: stream.finished + stream.queue.len() as u64 }
    }

    fn ends(&self, chosen: impl Fn(&Stream) -> bool) -> Vec<Point> {
        let streams = self.streams.iter().filter(|(_, stream)| chosen(stream));
        streams.map(|(&handle, _)| self.end_of(handle)).collect()
    }

    /// A context's streams.
    pub fn streams_of(&self, context: Handle) -> Vec<Handle> {
        self.ends(|stream| stream.context == context).iter().map(|end| end.stream).collect()
    }

    /// All unfinished work, with its context.
    pub(crate) fn queued(&self) -> impl Iterator<Item = (Handle, &Work)> {
        self.streams.values().flat_map(|it| it.queue.iter().map(|work| (it.context, work)))
    }

    /// Whether some unfinished work, given with its context, is such.
    pub(crate) fn unfinished(&self, such: impl Fn(Handle, &Work) -> bool) -> bool {
        self.queued().any(|(context, work)| such(context, work))
    }

    pub(crate) fn reached(&self, point: Point) -> bool {
        self.streams.get(&point.stream).is_none_or(|stream| stream.finished >= point.count)
    }

    /// Answers a query about a resolved stream. HIP's first queues a marker and asks about that, so
    /// it says "not ready" even of finished work.
    pub fn query_stream(&mut self, handle: Handle) -> Result {
        if mem::take(&mut self.stream_mut(handle).unfenced) && self.vendor == Vendor::Hip {
            self.stream_mut(handle).queue.push_back(Work::Record(Arc::default()));
        }
        self.query(self.streams[&handle].context, self.end_of(handle))
    }

    /// Starts the work before a point. The answer is from before that, so that the first query
    /// about any work finds it unfinished.
    pub(crate) fn query(&mut self, context: Handle, point: Point) -> Result {
        let was_reached = self.reached(point);
        self.poll(&[point]);
        self.usable(context)?;
        require(was_reached, code::NOT_READY)
    }

    /// Lets the work before these points run as far as it can without waiting, and says whether
    /// they have all been reached.
    pub(crate) fn poll(&mut self, points: &[Point]) -> bool {
        for &point in points {
            self.want(point);
        }
        self.collect_replies();
        self.reconcile_registrations();
        let mut progress = true;
        while progress {
            progress = false;
            for handle in self.streams.keys().copied().collect::<Vec<_>>() {
                while self.step(handle) {
                    progress = true;
                }
            }
        }
        points.iter().all(|&point| self.reached(point))
    }

    /// Says whether this lets more run.
    fn want(&mut self, point: Point) -> bool {
        let stream = self.streams.get_mut(&point.stream).filter(|it| it.wanted < point.count);
        stream.map(|stream| stream.wanted = point.count).is_some()
    }

    /// Moves a stream on by one entry if it may, and says whether anything changed.
    fn step(&mut self, handle: Handle) -> bool {
        let stream = &self.streams[&handle];
        let Some(work) = stream.queue.front().filter(|_| stream.finished < stream.wanted) else {
            return false;
        };
        let context = stream.context;
        match (work, &stream.running) {
            (_, &Some(Running::Kernel(ticket))) => {
                if !self.process(context).take_reply(ticket) {
                    return false;
                }
            }
            (_, Some(Running::Callback(thread))) => {
                if !thread.is_finished() {
                    return false;
                }
            }
            (&Work::Callback(callback), _) => {
                let thread = callback.start(code::SUCCESS);
                self.stream_mut(handle).running = Some(Running::Callback(thread));
                return false;
            }
            (&Work::Wait(point), _) => {
                if !self.reached(point) {
                    return self.want(point);
                }
            }
            (Work::Record(time), _) => _ = time.set(Instant::now()),
            (&Work::Launch { module, entry, shape, ref arguments }, _) => {
                let arguments = arguments.clone();
                self.share_memory(context);
                let ticket = self.process(context).launch(module, entry, shape, &arguments);
                self.stream_mut(handle).running = Some(Running::Kernel(ticket));
                return false;
            }
            (work, _) => work.transfer(self.arena.as_ref().expect("its ranges were checked")),
        }
        self.reconcile_registrations();
        let stream = self.stream_mut(handle);
        stream.queue.pop_front();
        stream.finished += 1;
        if let Some(Running::Callback(thread)) = stream.running.take() {
            _ = thread.join();
        }
        true
    }

    fn stream_mut(&mut self, handle: Handle) -> &mut Stream {
        live(self.streams.get_mut(&handle), "stream", handle)
    }
}

impl Call {
    /// Waits for all that is queued on a resolved stream.
    pub fn sync_stream(&mut self, handle: Handle) -> Result {
        let context = self.streams[&handle].context;
        let mut points = vec![self.end_of(handle)];
        if handle == self.contexts[&context].default_stream {
            points.extend(self.implicit_order(handle));
        }
        self.sync(context, &points)
    }

    /// Waits for all that is queued in a context.
    pub fn sync_context(&mut self, context: Handle) -> Result {
        let points = self.ends(|stream| stream.context == context);
        self.sync(context, &points)
    }

    fn sync(&mut self, context: Handle, ends: &[Point]) -> Result {
        ends.iter().for_each(|end| self.stream_mut(end.stream).unfenced = false);
        self.wait(ends);
        self.usable(context).map(drop)
    }
}
