//! NVIDIA's container, as `fatbinary` writes it: a header, then members that each have their own.

use super::bytes::Reader;
use super::{Error, Format, MAX_MEMBERS, Member, Scope, Sm, Target, gpu_format};

pub(super) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

pub(super) const VERSION: u64 = 1;
const HEADER_SIZE: u64 = 16;
/// As far as the flags. Later releases append to it.
const MEMBER_HEADER_SIZE: u64 = 48;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
/// One bit for each method of compression.
const FLAGS_COMPRESSED: u64 = 0xf000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub(super) fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, Error> {
    let reader = Reader::new(Format::Fatbin, bytes);
    reader.range(0, HEADER_SIZE)?;
    if reader.number(4, 2)? != VERSION {
        return Ok(vec![Member::opaque(Format::Fatbin, Target::Unknown, bytes)]);
    }
    let header_size = reader.number(6, 2)?;
    if header_size < HEADER_SIZE {
        return Err(reader.damaged(format_args!("its header claims to be {header_size} bytes")));
    }
    let mut rest = reader.range(header_size, reader.number(8, 8)?)?;
    let mut members = Vec::new();
    while !rest.is_empty() {
        if members.len() == MAX_MEMBERS {
            return Err(reader.past_limit(MAX_MEMBERS, "members"));
        }
        let member = next_member(&mut rest);
        members.push(member.map_err(|error| error.in_member(Format::Fatbin, members.len()))?);
    }
    Ok(members)
}

fn next_member<'a>(rest: &mut &'a [u8]) -> Result<Member<'a>, Error> {
    let reader = Reader::new(Format::Fatbin, rest);
    let header_size = reader.number(4, 4)?;
    if header_size < MEMBER_HEADER_SIZE {
        return Err(reader.damaged(format_args!("a header claims to be {header_size} bytes")));
    }
    let bytes = reader.range(header_size, reader.number(8, 8)?)?;
    *rest = &rest[header_size as usize + bytes.len()..];

    let format = match reader.number(0, 2)? {
        KIND_PTX => Format::Ptx,
        KIND_CUBIN => Format::Cubin,
        _ => return Ok(Member::opaque(Format::Fatbin, Target::Unknown, bytes)),
    };
    let flags = reader.number(40, 8)?;
    let scope = match flags {
        _ if flags & FLAG_EXACT != 0 => Scope::Exact,
        _ if flags & FLAG_FAMILY != 0 => Scope::Family,
        _ => Scope::Plain,
    };
    // The driver goes by this header, not by what the member says of itself.
    let target = Target::Sm(Sm { number: reader.number(28, 4)? as u32, scope });
    if flags & FLAGS_COMPRESSED == 0 && gpu_format(bytes) == Some(format) {
        return Ok(Member { target, ..Member::parse(format, bytes)? });
    }
    if reader.number(16, 4)? > bytes.len() as u64 {
        return Err(reader.damaged("the compressed data is longer than its member"));
    }
    Ok(Member::opaque(format, target, bytes))
}
