//! Names for bytes that a user may mistake for an image that some plugin loads.

use super::identify;

/// How files of each kind begin.
const SIGNATURES: [(&[u8], &str); 17] = [
    (b"\x03\x02\x23\x07", "SPIR-V"),
    (b"\x07\x23\x02\x03", "SPIR-V"),
    (b"; SPIR-V", "SPIR-V assembly text"),
    (b"BC\xc0\xde", "LLVM bitcode"),
    (b"\xde\xc0\x17\x0b", "LLVM bitcode"),
    (b"; ModuleID", "LLVM IR text"),
    (b"\x10\xff\x10\xad", "an LLVM offload binary"),
    (b"DXBC", "a DirectX shader (DXBC or DXIL)"),
    (b"MTLB", "a Metal library"),
    (b"\0asm", "WebAssembly"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O file"),
    (b"MZ", "a Windows PE file"),
    (b"!<arch>\n", "a static library"),
    (b"\x1f\x8b", "gzip-compressed data"),
    (b"\x28\xb5\x2f\xfd", "zstd-compressed data"),
    (b"\xfd7zXZ\0", "xz-compressed data"),
    (b"PK\x03\x04", "a zip archive"),
];

/// What the bytes are, to end the sentence "the image is ...": `in the format ptx`, `SPIR-V`.
pub fn describe(bytes: &[u8]) -> String {
    if let Some(format) = identify(bytes) {
        return format!("in the format {format}");
    }
    if let Some((_, name)) = SIGNATURES.iter().find(|(start, _)| bytes.starts_with(start)) {
        return (*name).into();
    }
    let start = &bytes[..bytes.len().min(4096)];
    let has = |word: &[u8]| start.windows(word.len()).any(|window| window == word);
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    match start {
        [] => "empty".into(),
        [0x7f, b'E', b'L', b'F', ..] => elf(bytes).into(),
        _ if !start.strip_suffix(b"\0").unwrap_or(start).iter().all(is_text) => {
            let first = start.iter().take(4).map(|byte| format!(" {byte:02x}"));
            format!("in no known format (it begins{})", first.collect::<String>())
        }
        _ if has(b"#version") => "GLSL source text".into(),
        _ if has(b"__kernel") || has(b"kernel void") => "OpenCL C source text".into(),
        _ if has(b"__global__") => "CUDA or HIP source text".into(),
        _ => "text".into(),
    }
}

fn elf(bytes: &[u8]) -> &'static str {
    const EM_INTELGT: u16 = 205;
    let field = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    match (field(16), field(18)) {
        (_, Some(EM_INTELGT)) => "an Intel GPU binary",
        (Some(object::elf::ET_REL), _) => "an ELF object file that has not been linked",
        (Some(object::elf::ET_EXEC), _) => "an ELF program",
        _ => "an ELF file that is damaged, or is for no known device",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn common_formats_are_named() {
        let object = [b"\x7fELF".as_slice(), &[0; 12], &[1, 0, 62, 0]].concat();
        for (bytes, name) in [
            (b"\x03\x02\x23\x07\0\x06\x01\0".as_slice(), "SPIR-V"),
            (b"BC\xc0\xde\x35\x14", "LLVM bitcode"),
            (b"// saxpy\n__kernel void k() {}\0", "OpenCL C source text"),
            (b".version 7.0\n.target sm_80\n", "in the format ptx"),
            (&object, "an ELF object file that has not been linked"),
            (b"\x7fELF", "an ELF file that is damaged, or is for no known device"),
            (b"notes", "text"),
            (b"", "empty"),
            (b"\x89PNG\r\n\x1a\n", "in no known format (it begins 89 50 4e 47)"),
        ] {
            assert_eq!(super::describe(bytes), name);
        }
    }
}
