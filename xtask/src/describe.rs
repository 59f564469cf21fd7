//! Describes cbindgen's declarations as the items of a snapshot, with their comments.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use cbindgen::Bindings;
use cbindgen::ir::{self, Documentation, ItemContainer, Literal};
use tenon_formats::snapshot::{Field, Item, Parameter, Signature, Struct, Type};

/// One declaration of a header.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub item: Item,
    pub comment: String,
    /// For a struct, the comment of each field.
    pub field_comments: Vec<String>,
}

/// The room that a type takes.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub size: u32,
    pub alignment: u32,
}

/// Gives the extent of each field of a struct.
pub type Measure<'a> = &'a dyn Fn(&ir::Struct) -> Result<Vec<Extent>>;

/// The declarations of `bindings`, in the order in which the header has them.
pub fn describe(bindings: &Bindings, measure: Measure<'_>) -> Result<Vec<Declaration>> {
    let mut declarations = Vec::new();
    let mut add = |name: &str, item, docs: &Documentation, fields: &[ir::Field]| {
        let field_comments = fields.iter().map(|field| comment(&field.documentation)).collect();
        let (name, comment) = (name.to_owned(), comment(docs));
        declarations.push(Declaration { name, item, comment, field_comments });
    };
    for constant in &bindings.constants {
        let name = &constant.export_name;
        let Literal::Expr(value) = &constant.value else { bail!("{name} is not a literal") };
        add(name, Item::Constant { value: value.clone() }, &constant.documentation, &[]);
    }
    for item in &bindings.items {
        match item {
            ItemContainer::OpaqueItem(it) => {
                add(&it.export_name, Item::Handle, &it.documentation, &[]);
            }
            ItemContainer::Typedef(it) => {
                let item = Item::Alias { ty: type_of(&it.aliased) };
                add(&it.export_name, item, &it.documentation, &[]);
            }
            ItemContainer::Struct(it) => {
                let layout = lay_out(it, &measure(it)?).context(it.export_name.clone())?;
                add(&it.export_name, Item::Struct(layout), &it.documentation, &it.fields);
            }
            other => bail!("{} is not plain C", other.deref().export_name()),
        }
    }
    for function in &bindings.functions {
        let parameters = function.args.iter().map(|arg| (&arg.name, &arg.ty));
        let item = Item::Function(signature(&function.ret, parameters));
        add(function.path.name(), item, &function.documentation, &[]);
    }
    Ok(declarations)
}

/// Places the fields end to end, and fails if a C compiler would put padding anywhere.
fn lay_out(source: &ir::Struct, extents: &[Extent]) -> Result<Struct> {
    let (mut size, mut alignment, mut fields) = (0, 1, Vec::new());
    for (field, extent) in source.fields.iter().zip(extents) {
        let name = field.name.clone();
        ensure!(size % extent.alignment == 0, "there is implicit padding before `{name}`");
        fields.push(Field { name, offset: size, size: extent.size, ty: type_of(&field.ty) });
        size += extent.size;
        alignment = alignment.max(extent.alignment);
    }
    ensure!(size % alignment == 0, "there is implicit padding at the end");
    // The one struct without a `size` stands in an array, and grows by the array's stride.
    let growable = fields.first().is_some_and(|field| field.name == "size")
        || source.export_name == "tenon_param";
    Ok(Struct { size, alignment, growable, fields })
}

/// Makes the C compiler confirm every size and offset.
pub fn assertions(declarations: &[Declaration]) -> String {
    let mut text = String::new();
    for Declaration { name, item, .. } in declarations {
        let Item::Struct(layout) = item else { continue };
        let _ = writeln!(text, "TENON_ASSERT_SIZE_({name}, {});", layout.size);
        for field in &layout.fields {
            let _ =
                writeln!(text, "TENON_ASSERT_OFFSET_({name}, {}, {});", field.name, field.offset);
        }
    }
    text
}

fn comment(documentation: &Documentation) -> String {
    let lines = documentation.doc_comment.iter().map(|l| l.strip_prefix(' ').unwrap_or(l));
    lines.collect::<Vec<_>>().join("\n")
}

fn type_of(ty: &ir::Type) -> Type {
    match ty {
        ir::Type::FuncPtr { ret, args, .. } => {
            Type::Function(signature(ret, args.iter().map(|(name, ty)| (name, ty))))
        }
        data => Type::Data(spell(data)),
    }
}

fn signature<'a>(
    returns: &ir::Type,
    parameters: impl Iterator<Item = (&'a Option<String>, &'a ir::Type)>,
) -> Signature {
    let parameters = parameters
        .map(|(name, ty)| Parameter { name: name.clone().unwrap_or_default(), ty: spell(ty) });
    Signature { returns: spell(returns), parameters: parameters.collect() }
}

fn spell(ty: &ir::Type) -> String {
    match ty {
        ir::Type::Primitive(primitive) => primitive.to_repr_c(&Default::default()).to_owned(),
        ir::Type::Path(path) => path.export_name().to_owned(),
        ir::Type::Array(element, length) => format!("{}[{}]", spell(element), length.as_str()),
        ir::Type::FuncPtr { .. } => type_of(ty).to_string(),
        ir::Type::Ptr { ty, is_const, .. } => {
            let (target, constant) = (spell(ty), if *is_const { "const " } else { "" });
            if target.ends_with('*') {
                format!("{target}{constant}*")
            } else {
                format!("{constant}{target} *")
            }
        }
    }
}
