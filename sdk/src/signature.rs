//! The host's description of a kernel.

use std::ffi::CStr;
use std::fmt;

use tenon_abi::{KernelDesc, PARAM_POINTER, PARAM_SHARED, PARAM_VALUE, Param, status};

use crate::heap::make_room;
use crate::{Error, Result};

/// A kernel's name and parameters as the host describes them, already found to be well formed.
#[derive(Clone, Debug)]
pub struct Signature<'a> {
    name: &'a CStr,
    params: Vec<Param>,
    args_size: u32,
}

impl Signature<'_> {
    /// The kernel's symbol.
    pub fn name(&self) -> &CStr {
        self.name
    }

    /// The parameters in the kernel's order, dynamic shared memory among them.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The offset and length of each parameter that takes bytes.
    pub fn layout(&self) -> impl Iterator<Item = (u32, u32)> {
        let taking_bytes = self.params.iter().filter(|param| param.kind != PARAM_SHARED);
        taking_bytes.map(|param| (param.offset, param.length))
    }

    /// The size of each launch's arguments, which may end in padding.
    pub fn args_size(&self) -> u32 {
        self.args_size
    }

    /// Where the last parameter ends: the size of the arguments without that padding.
    pub fn unpadded_size(&self) -> u32 {
        self.layout().last().map_or(0, |(offset, length)| offset + length)
    }

    /// Refuses a description that differs from the offsets and lengths that the image tells.
    pub fn expect_layout(&self, actual: impl IntoIterator<Item = (u32, u32)>) -> Result<()> {
        let (mut described, mut count, mut difference) = (self.layout(), 0, None);
        for has in actual {
            if let Some(said) = described.next().filter(|&said| said != has) {
                difference = difference.or(Some((count, has, said)));
            }
            count += 1;
        }
        let said = self.layout().count();
        if count != said {
            return Err(self.wrong(format_args!("it has {count} parameters, not {said}")));
        }
        match difference {
            None => Ok(()),
            Some((index, has, said)) => Err(self.wrong(format_args!(
                "parameter {index} has {} bytes at offset {}, not {} at offset {}",
                has.1, has.0, said.1, said.0
            ))),
        }
    }

    /// Fills an empty description from the offsets and lengths that the image tells.
    pub(crate) fn adopt_layout(
        &mut self,
        told: impl FnOnce(&CStr) -> Result<Vec<(u32, u32)>>,
        max_args_size: u32,
    ) -> Result<()> {
        if !self.params.is_empty() || self.args_size != 0 {
            return Err(self.wrong(format_args!(
                "with KERNEL_PACKED_ARGS, `param_count` and `args_size` are 0"
            )));
        }
        let layout = told(self.name)?;
        make_room(&mut self.params, layout.len())?;
        for (offset, length) in layout {
            self.params.push(Param { kind: PARAM_VALUE, offset, length });
            self.args_size = self.args_size.max(offset.saturating_add(length));
        }
        self.check_size(max_args_size)
    }

    fn check_size(&self, limit: u32) -> Result<()> {
        match self.args_size {
            size if size <= limit => Ok(()),
            size => Err(self.wrong(format_args!(
                "{size} bytes of arguments are more than the device's {limit}"
            ))),
        }
    }

    /// # Safety
    ///
    /// The description's pointers are valid, for as long as the result is used.
    pub(crate) unsafe fn read(desc: &KernelDesc, max_args_size: u32) -> Result<Self> {
        if desc.name.is_null() {
            return Err(Error::new(status::INVALID_ARGUMENT, "the kernel's name is null"));
        }
        // SAFETY: the caller vouches for the name.
        let name = unsafe { CStr::from_ptr(desc.name) };
        let mut signature = Self { name, params: Vec::new(), args_size: desc.args_size };
        let KernelDesc { params, param_count: count, param_stride: stride, args_size, .. } = *desc;

        signature.check_size(max_args_size)?;
        if count > 0 && (params.is_null() || stride % 4 != 0 || stride < size_of::<Param>() as u32)
        {
            return Err(signature.wrong(format_args!(
                "its {count} parameters are at {params:p} with a stride of {stride}"
            )));
        }
        // Each parameter but one takes a byte, so an absurd count fails within `args_size` steps.
        let (mut end, mut has_shared) = (0, false);
        for index in 0..count as usize {
            // SAFETY: the caller vouches for `count` parameters at this stride.
            let param = unsafe { params.byte_add(index * stride as usize).read() };
            let Param { kind, offset, length } = param;
            let fault = match kind {
                PARAM_SHARED if std::mem::replace(&mut has_shared, true) => "repeats shared memory",
                PARAM_SHARED if (offset, length) != (0, 0) => {
                    "is shared memory, which takes no bytes"
                }
                PARAM_SHARED => "",
                PARAM_POINTER if length != 8 => "is a pointer, which takes 8 bytes",
                PARAM_VALUE | PARAM_POINTER if length == 0 => "is empty",
                PARAM_VALUE | PARAM_POINTER if offset < end => "starts before the last one ends",
                PARAM_VALUE | PARAM_POINTER => match offset.checked_add(length) {
                    Some(new_end) if new_end <= args_size => {
                        end = new_end;
                        ""
                    }
                    _ => "ends past the size of the arguments",
                },
                _ => {
                    return Err(Error::new(
                        status::UNSUPPORTED,
                        format_args!("parameter {index} has the unknown kind {kind}"),
                    ));
                }
            };
            if !fault.is_empty() {
                return Err(signature.wrong(format_args!(
                    "parameter {index} ({length} bytes at offset {offset}) {fault}"
                )));
            }
            make_room(&mut signature.params, index + 1)?;
            signature.params.push(param);
        }
        Ok(signature)
    }

    fn wrong(&self, why: fmt::Arguments<'_>) -> Error {
        Error::new(
            status::INVALID_ARGUMENT,
            format_args!("wrong description of kernel {:?}: {why}", self.name),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(params: &[[u32; 3]], args_size: u32) -> Result<Signature<'static>> {
        // A later host's longer parameters.
        let padded: Vec<_> = params.iter().map(|&[a, b, c]| [a, b, c, u32::MAX]).collect();
        let desc = KernelDesc {
            name: c"k".as_ptr(),
            params: padded.as_ptr().cast(),
            param_count: params.len() as u32,
            param_stride: 16,
            args_size,
            ..KernelDesc::default()
        };
        // SAFETY: the name is static, and the parameters are copied.
        unsafe { Signature::read(&desc, 256) }
    }

    #[test]
    fn tail_padding_and_shared_memory_are_no_part_of_the_layout() {
        let params = [[PARAM_POINTER, 0, 8], [PARAM_SHARED, 0, 0], [PARAM_VALUE, 8, 2]];
        let signature = read(&params, 16).unwrap();
        assert_eq!((signature.args_size(), signature.unpadded_size()), (16, 10));
        signature.expect_layout([(0, 8), (8, 2)]).unwrap();

        let refusal =
            |actual: &[_]| signature.expect_layout(actual.to_vec()).unwrap_err().to_string();
        assert!(refusal(&[(0, 8)]).ends_with("it has 1 parameters, not 2"));
        assert!(refusal(&[(0, 8), (8, 4)]).ends_with("has 4 bytes at offset 8, not 2 at offset 8"));
    }

    #[test]
    fn a_malformed_description_is_refused_with_its_cause() {
        let cases: [(&[[u32; 3]], u32, &str); 8] = [
            (&[], 257, "more than the device's 256"),
            (&[[PARAM_POINTER, 0, 4]], 8, "takes 8 bytes"),
            (&[[PARAM_VALUE, 0, 0]], 8, "is empty"),
            (&[[PARAM_VALUE, 0, 4], [PARAM_VALUE, 3, 4]], 8, "starts before"),
            (&[[PARAM_VALUE, 8, 1]], 8, "ends past"),
            (&[[PARAM_VALUE, 8, u32::MAX]], 8, "ends past"),
            (&[[PARAM_SHARED, 0, 8]], 8, "takes no bytes"),
            (&[[PARAM_SHARED, 0, 0], [PARAM_SHARED, 0, 0]], 0, "repeats"),
        ];
        for (params, args_size, cause) in cases {
            let error = read(params, args_size).unwrap_err();
            assert_eq!(error.status(), status::INVALID_ARGUMENT);
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(read(&[[9, 0, 4]], 4).unwrap_err().status(), status::UNSUPPORTED);
    }
}
