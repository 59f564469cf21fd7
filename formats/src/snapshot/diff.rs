//! Compares two snapshots, and says which version bump each change calls for.

use std::collections::HashMap;

use serde::Serialize;
use tenon_abi::Version;

use super::{Field, Item, Signature, Snapshot, Struct, Type, declare};

/// How many moved fields a message lists. One inserted slot moves all that follow it.
const MOVES_LISTED: usize = 4;

/// The least change of version that something calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bump {
    /// Neither binaries nor sources can tell.
    None,
    /// What was built before still works, and what is built now may need the new version.
    Minor,
    /// Binaries or sources break.
    Major,
}

impl Bump {
    /// The greatest bump among `changes`.
    pub fn needed_by(changes: &[Change]) -> Self {
        changes.iter().map(|change| change.kind.bump()).max().unwrap_or(Self::None)
    }

    /// The version that follows `old` by this bump, unless the number would overflow.
    pub fn after(self, old: Version) -> Option<Version> {
        match self {
            Self::None => Some(old),
            Self::Minor => Some(Version::new(old.major, old.minor.checked_add(1)?)),
            Self::Major => Some(Version::new(old.major.checked_add(1)?, 0)),
        }
    }
}

/// What sort of change it is. The names are those of `tenon abi diff --json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A parameter has a new name.
    ParameterRenamed,
    /// A type, constant or function is new.
    Added,
    /// A struct that may grow has a new field at its end.
    FieldAppended,
    /// A reserved field has been given a meaning.
    ReservedUsed,
    /// A type, constant, function or field is gone.
    Removed,
    /// A constant has another value.
    ValueChanged,
    /// A field or an alias has another type, or a name stands for another sort of thing.
    TypeChanged,
    /// A function or slot has other parameters or another result.
    SignatureChanged,
    /// Parameters of one type have changed places.
    ParametersMoved,
    /// A new field lies within the old struct, or the struct could not grow.
    FieldInserted,
    /// A field has a new name, which breaks sources and may hide a new meaning.
    FieldRenamed,
    /// Fields have other offsets.
    FieldsMoved,
    /// A struct's alignment or size changed, or it may no longer grow.
    LayoutChanged,
    /// One version has two fingerprints, so neither side would accept the other.
    FingerprintChanged,
}

impl Kind {
    /// The bump that such a change calls for.
    pub fn bump(self) -> Bump {
        match self {
            Self::ParameterRenamed => Bump::None,
            Self::Added | Self::FieldAppended | Self::ReservedUsed => Bump::Minor,
            _ => Bump::Major,
        }
    }
}

/// One difference between two snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// What sort it is.
    pub kind: Kind,
    /// What changed: `TENON_OK`, `tenon_plugin.launch`.
    pub item: String,
    /// How it changed.
    pub message: String,
}

/// The changes from `old` to `new`, the gravest first. It takes about linear time.
pub fn diff(old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    let mut changes = Changes::default();
    for (name, before) in &old.items {
        match new.items.get(name) {
            Some(after) => changes.items(name, before, after),
            None => changes.add(Kind::Removed, name, format!("{} removed", noun(before))),
        }
    }
    for (name, item) in new.items.iter().filter(|(name, _)| !old.items.contains_key(*name)) {
        changes.add(Kind::Added, name, format!("{} added", noun(item)));
    }
    // Only when nothing else explains it: any change to a draft changes its fingerprint too.
    if let (Some(before), Some(after)) = (&old.fingerprint, &new.fingerprint)
        && (old.version == new.version && before != after)
        && Bump::needed_by(&changes.0) == Bump::None
    {
        changes.add(Kind::FingerprintChanged, "fingerprint", format!("was {before}, is {after}"));
    }
    changes.0.sort_by_key(|change| std::cmp::Reverse(change.kind.bump()));
    changes.0
}

#[derive(Default)]
struct Changes(Vec<Change>);

impl Changes {
    fn add(&mut self, kind: Kind, item: &str, message: String) {
        self.0.push(Change { kind, item: item.to_owned(), message });
    }

    fn items(&mut self, name: &str, old: &Item, new: &Item) {
        match (old, new) {
            _ if old == new => {}
            (Item::Constant { value: old }, Item::Constant { value: new }) => {
                self.add(Kind::ValueChanged, name, format!("was {old}, is {new}"));
            }
            (Item::Alias { ty: old }, Item::Alias { ty: new }) => self.types(name, old, new),
            (Item::Function(old), Item::Function(new)) => self.signatures(name, old, new),
            (Item::Struct(old), Item::Struct(new)) => self.structs(name, old, new),
            _ => {
                let message = format!("was a {}, is a {}", noun(old), noun(new));
                self.add(Kind::TypeChanged, name, message);
            }
        }
    }

    fn types(&mut self, item: &str, old: &Type, new: &Type) {
        match (old, new) {
            _ if old == new => {}
            (Type::Function(old), Type::Function(new)) => self.signatures(item, old, new),
            _ => self.add(Kind::TypeChanged, item, format!("was `{old}`, is `{new}`")),
        }
    }

    fn signatures(&mut self, item: &str, old: &Signature, new: &Signature) {
        if old.returns != new.returns {
            let message = format!("returned `{}`, returns `{}`", old.returns, new.returns);
            self.add(Kind::SignatureChanged, item, message);
        }
        let (before, after) = (&old.parameters, &new.parameters);
        if before.len() != after.len() {
            let message = format!("took {} parameters, takes {}", before.len(), after.len());
            return self.add(Kind::SignatureChanged, item, message);
        }
        let old_names: HashMap<_, _> = before.iter().map(|p| (&p.name, &p.ty)).collect();
        for ((old, new), place) in before.iter().zip(after).zip(1..) {
            let kind = match old_names.get(&new.name) {
                _ if old == new => continue,
                _ if old.ty != new.ty => Kind::SignatureChanged,
                Some(&ty) if *ty == new.ty => Kind::ParametersMoved,
                _ => Kind::ParameterRenamed,
            };
            let [old, new] = [old, new].map(|parameter| declare(&parameter.ty, &parameter.name));
            self.add(kind, item, format!("parameter {place} was `{old}`, is `{new}`"));
        }
    }

    fn structs(&mut self, name: &str, old: &Struct, new: &Struct) {
        let earlier = self.0.len();
        let path = |field: &Field| format!("{name}.{}", field.name);
        let old_names: HashMap<_, _> = old.fields.iter().map(|f| (&f.name, f)).collect();
        let new_names: HashMap<_, _> = new.fields.iter().map(|f| (&f.name, f)).collect();
        let fresh = || new.fields.iter().filter(|field| !old_names.contains_key(&field.name));
        let mut fresh_at: HashMap<_, _> = fresh().map(|field| (field.offset, field)).collect();

        let mut moves = Vec::new();
        for before in &old.fields {
            if let Some(after) = new_names.get(&before.name) {
                self.types(&path(before), &before.ty, &after.ty);
                if before.offset != after.offset {
                    let (from, to) = (before.offset, after.offset);
                    moves.push(format!("`{}` from {from} to {to}", before.name));
                }
                continue;
            }
            match fresh_at.get(&before.offset).filter(|after| after.size == before.size) {
                Some(after) if before.name.starts_with("reserved") => {
                    self.add(Kind::ReservedUsed, &path(after), format!("was `{}`", before.name));
                }
                Some(after) if after.ty == before.ty => {
                    self.add(Kind::FieldRenamed, &path(before), format!("is now `{}`", after.name));
                }
                _ => {
                    self.add(Kind::Removed, &path(before), "field removed".to_owned());
                    continue;
                }
            }
            fresh_at.remove(&before.offset);
        }
        for field in fresh().filter(|field| fresh_at.contains_key(&field.offset)) {
            let (kind, how) = match (field.offset >= old.size, old.growable) {
                (true, true) => (Kind::FieldAppended, "appended"),
                (true, false) => (Kind::FieldInserted, "appended to a struct that cannot grow,"),
                (false, _) => (Kind::FieldInserted, "inserted"),
            };
            self.add(kind, &path(field), format!("{how} at offset {}", field.offset));
        }
        if !moves.is_empty() {
            let more = moves.len().saturating_sub(MOVES_LISTED);
            moves.truncate(MOVES_LISTED);
            moves.extend((more > 0).then(|| format!("and {more} more")));
            self.add(Kind::FieldsMoved, name, format!("fields moved: {}", moves.join(", ")));
        }

        let is_resize = |change: &Change| {
            change.kind == Kind::FieldAppended || change.kind.bump() == Bump::Major
        };
        if old.size != new.size && !self.0[earlier..].iter().any(is_resize) {
            self.add(Kind::LayoutChanged, name, format!("size was {}, is {}", old.size, new.size));
        }
        if old.alignment != new.alignment {
            let message = format!("alignment was {}, is {}", old.alignment, new.alignment);
            self.add(Kind::LayoutChanged, name, message);
        }
        if old.growable && !new.growable {
            self.add(Kind::LayoutChanged, name, "can no longer grow".to_owned());
        }
    }
}

fn noun(item: &Item) -> &'static str {
    match item {
        Item::Constant { .. } => "constant",
        Item::Handle => "handle",
        Item::Alias { .. } => "typedef",
        Item::Function(_) => "function",
        Item::Struct(_) => "struct",
    }
}
