//! The kernels and globals of an image.

/// What device code defines, each list in order of name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// The variables in global or constant memory.
    pub globals: Vec<Global>,
}

/// A function that can be launched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// The name by which the driver finds it.
    pub name: String,
    /// The parameters that a caller passes, in order, or `None` if the image does not tell.
    pub params: Option<Vec<Param>>,
    /// The most threads in a block, if the kernel states a bound.
    pub max_threads: Option<u32>,
    /// The only block that it may be launched with, if it requires one.
    pub required_block: Option<[u32; 3]>,
    /// Whether a PTX parameter is aligned to more than 16 bytes. The offsets are then those of a C
    /// struct, but NVIDIA's compiler picks others for each architecture, so the arguments cannot be
    /// passed as one buffer.
    pub over_aligned: bool,
    /// The arguments that an AMD kernel takes from the driver, after the caller's.
    pub hidden: HiddenArgs,
    /// Whether a parameter is an OpenCL image, sampler, pipe or queue, which is no plain bytes.
    pub takes_opencl_objects: bool,
}

/// Where an AMD kernel's hidden arguments lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HiddenArgs {
    /// Where the last one ends, or 0 if there is none.
    pub end: u32,
    /// The offset of the 4 bytes that tell the size of dynamic shared memory, if the kernel asks.
    pub shared_size: Option<u32>,
}

/// Where an argument lies among a kernel's packed arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its first byte.
    pub offset: u32,
    /// Its length in bytes.
    pub size: u32,
}

/// A variable of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// The name by which the driver finds it.
    pub name: String,
    /// Its length in bytes.
    pub size: u64,
}

impl Contents {
    pub(super) fn new(mut kernels: Vec<Kernel>, mut globals: Vec<Global>) -> Self {
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        globals.sort_by(|a, b| a.name.cmp(&b.name));
        Self { kernels, globals }
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &[u8]) -> Option<&Kernel> {
        let index = self.kernels.binary_search_by(|kernel| kernel.name.as_bytes().cmp(name));
        Some(&self.kernels[index.ok()?])
    }

    /// The variable of that name.
    pub fn global(&self, name: &[u8]) -> Option<&Global> {
        let index = self.globals.binary_search_by(|global| global.name.as_bytes().cmp(name));
        Some(&self.globals[index.ok()?])
    }
}

pub(super) fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
