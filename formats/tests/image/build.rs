//! Writes small images. Each has one kernel, `k`, that takes a pointer and a 16-bit value.

use rmpv::Value;

pub const LAYOUT: [(u32, u32); 2] = [(0, 8), (8, 2)];

/// Little-endian fields, each a value and a width.
pub fn fields(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

pub fn ptx(target: &str) -> Vec<u8> {
    let kernel = ".visible .entry k(.param .u64 p, .param .u16 v) { ret; }";
    format!(".version 8.0\n.target {target}\n.address_size 64\n{kernel}\n").into_bytes()
}

pub struct Section<'a> {
    pub name: &'a str,
    pub kind: usize,
    pub bytes: Vec<u8>,
}

/// An ELF file with the kernel's symbol. Its section headers come last.
fn elf(machine: usize, os: u8, version: u8, flags: usize, sections: Vec<Section>) -> Vec<u8> {
    let mut names = b"\0k\0".to_vec();
    let symbols = [vec![0; 24], fields(&[(1, 4), (0x12, 1), (0x10, 1), (1, 2), (0, 8), (0, 8)])];
    let mut body = vec![0; 64];
    let mut headers = vec![0; 64];
    let strings = sections.len() + 2;
    let mut add = |name: usize, kind: usize, bytes: &[u8]| {
        let place = [(0, 8), (0, 8), (body.len(), 8), (bytes.len(), 8)];
        headers.extend(fields(&[(name, 4), (kind, 4)]));
        headers.extend(fields(&place));
        headers.extend(fields(&[(strings, 4), (0, 4), (4, 8), (0, 8)]));
        body.extend(bytes);
    };
    add(0, 2, &symbols.concat());
    for section in sections {
        add(names.len(), section.kind, &section.bytes);
        names.extend(section.name.bytes().chain([0]));
    }
    add(0, 3, &names);
    let header = [
        [0x7f, b'E', b'L', b'F', 2, 1, 1, os, version, 0, 0, 0, 0, 0, 0, 0].to_vec(),
        fields(&[(3, 2), (machine, 2), (1, 4), (0, 8), (0, 8), (body.len(), 8), (flags, 4)]),
        fields(&[(64, 2), (56, 2), (0, 2), (64, 2), (strings + 1, 2), (strings, 2)]),
    ];
    [&header.concat(), &body[64..], &headers].concat()
}

/// The attributes of the kernel, with its parameters last to first as `ptxas` writes them.
pub fn nv_info(param_kind: usize) -> Section<'static> {
    let mut bytes = fields(&[(3, 1), (0x19, 1), (10, 2)]);
    for (ordinal, (offset, size)) in LAYOUT.into_iter().enumerate().rev() {
        bytes.extend(fields(&[(4, 1), (param_kind, 1), (12, 2), (0, 4), (ordinal, 2)]));
        bytes.extend(fields(&[(offset as usize, 2), ((size as usize) << 18, 4)]));
    }
    Section { name: ".nv.info.k", kind: 0x7000_0000, bytes }
}

pub fn cubin_with(version: u8, flags: usize, sections: Vec<Section>) -> Vec<u8> {
    elf(190, 0x41, version, flags, sections)
}

pub fn cubin(sm: usize) -> Vec<u8> {
    cubin_with(8, sm << 8, vec![nv_info(0x17)])
}

pub fn code_object_with(version: u8, mut metadata: Vec<u8>) -> Vec<u8> {
    let header = fields(&[(7, 4), (metadata.len(), 4), (32, 4)]);
    metadata.resize(metadata.len().next_multiple_of(4), 0);
    let bytes = [&header, &b"AMDGPU\0\0"[..], &metadata].concat();
    elf(224, 64, version, 0, vec![Section { name: ".note", kind: 7, bytes }])
}

pub fn metadata(target: &str) -> Vec<u8> {
    let map = |fields: Vec<(&str, Value)>| {
        Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    };
    let arg = |kind: &str, (offset, size): (u32, u32)| {
        map(vec![(".value_kind", kind.into()), (".offset", offset.into()), (".size", size.into())])
    };
    let args = vec![
        arg("global_buffer", LAYOUT[0]),
        arg("by_value", LAYOUT[1]),
        arg("hidden_none", (16, 8)),
    ];
    let kernel = map(vec![(".name", "k".into()), (".args", args.into())]);
    let target = format!("amdgcn-amd-amdhsa--{target}");
    let metadata =
        map(vec![("amdhsa.kernels", vec![kernel].into()), ("amdhsa.target", target.into())]);
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &metadata).unwrap();
    bytes
}

pub fn code_object(target: &str) -> Vec<u8> {
    code_object_with(3, metadata(target))
}

/// A member of a fatbin. Kind 1 is PTX and 2 a cubin.
pub fn entry(kind: usize, sm: usize, flags: usize, bytes: &[u8]) -> Vec<u8> {
    let header = fields(&[(kind, 2), (0x101, 2), (48, 4), (bytes.len(), 8), (0, 8), (0, 4)]);
    [&header, &fields(&[(sm, 4), (0, 8), (flags, 8)]), bytes].concat()
}

pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [fields(&[(0xba55_ed50, 4), (1, 2), (16, 2), (body.len(), 8)]), body].concat()
}

/// A bundle whose entries each name one of `parts`.
pub fn bundle(entries: &[(&str, usize)], parts: &[&[u8]]) -> Vec<u8> {
    let start = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &fields(&[(entries.len(), 8)])].concat();
    for &(id, part) in entries {
        let offset = start + parts[..part].concat().len();
        bytes.extend(fields(&[(offset, 8), (parts[part].len(), 8), (id.len(), 8)]));
        bytes.extend(id.bytes());
    }
    [bytes, parts.concat()].concat()
}

pub const HOST: &str = "host-x86_64-unknown-linux-gnu-";
pub const AMD: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a";

/// One of each format that states its length.
pub fn binaries() -> Vec<Vec<u8>> {
    vec![
        cubin(90),
        fatbin(&[entry(1, 75, 0, &ptx("sm_75")), entry(2, 90, 0, &cubin(90))]),
        code_object("gfx90a"),
        bundle(&[(HOST, 0), (AMD, 1)], &[b"", &code_object("gfx90a")]),
        [&b"CCOB"[..], &fields(&[(3, 2), (1, 2), (40, 8)]), &[0; 24]].concat(),
    ]
}
