//! What a tool is told during one construct or device memory routine.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{TOOL, Tool, tell};
use crate::stack::return_address;

const TARGET: c_int = 8;
const DATA_OPERATION: c_int = 9;
const SUBMIT: c_int = 10;
const TARGET_EMI: c_int = 33;
const DATA_OPERATION_EMI: c_int = 34;
const SUBMIT_EMI: c_int = 35;

const BEGIN: c_int = 1;
const END: c_int = 2;

/// `ompt_target_t`
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Region = 1,
    EnterData = 2,
    ExitData = 3,
    Update = 4,
}

impl Kind {
    /// `target data` is not told apart from the directives that do its two halves.
    pub const fn directive(self) -> &'static str {
        match self {
            Self::Region => "target",
            Self::EnterData => "target enter data",
            Self::ExitData => "target exit data",
            Self::Update => "target update",
        }
    }
}

/// `ompt_target_data_op_t`
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Allocate = 1,
    ToDevice = 2,
    FromDevice = 3,
    Delete = 4,
    Associate = 5,
    Disassociate = 6,
}

/// The source or the destination of an operation: an address and a device's number.
#[derive(Clone, Copy, Debug)]
pub struct Side(pub u64, pub c_int);

/// A construct or a routine that a tool is watching. Dropping it tells of the construct's end.
#[derive(Debug)]
pub struct Scope {
    tool: &'static Tool,
    construct: Option<(Kind, c_int)>,
    id: u64,
    caller: usize,
    task: *mut u64,
    target_task: *mut u64,
    /// The tool's to use. It may keep the address, which is why a scope is boxed.
    data: Cell<u64>,
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Scope {
    /// Tells the tool, if there is one, that a construct on a device begins.
    #[inline]
    pub fn construct(kind: Kind, device: c_int) -> Option<Box<Self>> {
        TOOL.get().map(|tool| Self::begin(tool, Some((kind, device))))
    }

    /// For the operations of a routine, which belong to no construct.
    pub fn routine() -> Option<Box<Self>> {
        TOOL.get().map(|tool| Self::begin(tool, None))
    }

    #[cold]
    fn begin(tool: &'static Tool, construct: Option<(Kind, c_int)>) -> Box<Self> {
        // Libomp has a task to tell of only for a thread that it knows.
        crate::libomp::default_device();
        // SAFETY: they have no other precondition.
        let (task, target_task) = unsafe { ((tool.task_data)(), (tool.target_task_data)()) };
        let id = if construct.is_some() { new_id() } else { 0 };
        let (caller, data) = (return_address(), Cell::new(0));
        let scope = Box::new(Self { tool, construct, id, caller, task, target_task, data });
        scope.tell_of_construct(BEGIN);
        scope
    }

    fn tell_of_construct(&self, endpoint: c_int) {
        let Some((kind, device)) = self.construct else { return };
        let told = tell!(self.tool, TARGET_EMI,
            kind as c_int => c_int,
            endpoint => c_int,
            device => c_int,
            self.task => *mut u64,
            self.target_task => *mut u64,
            self.data.as_ptr() => *mut u64,
            self.caller => usize,
        );
        if !told {
            tell!(self.tool, TARGET,
                kind as c_int => c_int,
                endpoint => c_int,
                device => c_int,
                self.task => *mut u64,
                self.id => u64,
                self.caller => usize,
            );
        }
    }

    /// Tells of a data operation around `work`, which gives the destination's address if that is
    /// known only afterwards.
    #[cold]
    pub fn operation<E>(
        &self,
        operation: Operation,
        (from, to): (Side, Side),
        bytes: usize,
        work: impl FnOnce() -> Result<u64, E>,
    ) -> Result<u64, E> {
        let id = Cell::new(0);
        let tell_of = |endpoint: c_int, destination: u64| {
            tell!(self.tool, DATA_OPERATION_EMI,
                endpoint => c_int,
                self.target_task => *mut u64,
                self.data.as_ptr() => *mut u64,
                id.as_ptr() => *mut u64,
                operation as c_int => c_int,
                from.0 => u64,
                from.1 => c_int,
                destination => u64,
                to.1 => c_int,
                bytes => usize,
                self.caller => usize,
            )
        };
        if !tell_of(BEGIN, to.0) {
            tell!(self.tool, DATA_OPERATION,
                self.id => u64,
                new_id() => u64,
                operation as c_int => c_int,
                from.0 => u64,
                from.1 => c_int,
                to.0 => u64,
                to.1 => c_int,
                bytes => usize,
                self.caller => usize,
            );
        }
        let result = work();
        tell_of(END, *result.as_ref().unwrap_or(&to.0));
        result
    }

    /// Tells of a kernel's submission around `launch`.
    #[cold]
    pub fn submit<R>(&self, teams: u32, launch: impl FnOnce() -> R) -> R {
        let id = Cell::new(0);
        let tell_of = |endpoint: c_int| {
            tell!(self.tool, SUBMIT_EMI,
                endpoint => c_int,
                self.data.as_ptr() => *mut u64,
                id.as_ptr() => *mut u64,
                teams => u32,
            )
        };
        if !tell_of(BEGIN) {
            tell!(self.tool, SUBMIT, self.id => u64, new_id() => u64, teams => u32);
        }
        let result = launch();
        tell_of(END);
        result
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.tell_of_construct(END);
    }
}
