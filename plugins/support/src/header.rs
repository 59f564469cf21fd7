//! Turns what [`vendor_api!`](crate::vendor_api) declares into C that compiles only if the vendor's
//! header agrees.

/// One item of a vendor's API, with its types spelt as in Rust.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are the parts of a declaration")]
pub enum Declaration {
    Type { name: &'static str, rust: &'static str, size: usize },
    Field { name: &'static str, field: &'static str, rust: &'static str, offset: usize },
    Constant { name: &'static str, expression: &'static str, value: i64 },
    Function { name: &'static str, params: &'static [&'static str], result: &'static str },
}

impl Declaration {
    /// The item's name, which for a field is that of its struct.
    pub fn name(&self) -> &'static str {
        let (Self::Type { name, .. }
        | Self::Field { name, .. }
        | Self::Constant { name, .. }
        | Self::Function { name, .. }) = self;
        name
    }
}

/// C to put after the header's `#include`.
pub fn assertions<'a>(declarations: impl IntoIterator<Item = &'a Declaration>) -> String {
    // What `__builtin_classify_type` gives. An enum counts as an integer, and an array stands for a
    // struct of bytes.
    const INTEGER: u8 = 1;
    const POINTER: u8 = 5;
    const STRUCT: u8 = 12;

    let mut c = String::new();
    for declaration in declarations {
        let holds = match *declaration {
            Declaration::Type { name, rust, size } => {
                let class = match rust.chars().next() {
                    Some('*') => POINTER,
                    Some('[') => STRUCT,
                    _ => INTEGER,
                };
                format!(
                    "sizeof({name}) == {size} && __builtin_classify_type(*({name} *)0) == {class}"
                )
            }
            Declaration::Field { name, field, rust, offset } => {
                let (actual, declared) =
                    (format!("__typeof__((({name} *)0)->{field})"), c_type(rust));
                format!(
                    "__builtin_offsetof({name}, {field}) == {offset} && \
                     __builtin_types_compatible_p({actual}, {declared})"
                )
            }
            Declaration::Constant { expression, value, .. } => {
                format!("(long long)({expression}) == {value}")
            }
            Declaration::Function { name, params, result } => {
                // The header would describe one function, and `dlsym` find an older one.
                c += &format!("#ifdef {name}\n#error the header renames {name}\n#endif\n");
                let params: Vec<_> = params.iter().map(|param| c_type(param)).collect();
                let params = if params.is_empty() { "void".into() } else { params.join(", ") };
                let result = c_type(result);
                format!("__builtin_types_compatible_p(__typeof__({name}), {result}({params}))")
            }
        };
        c += &format!("_Static_assert({holds}, \"{} differs\");\n", declaration.name());
    }
    c
}

fn c_type(rust: &str) -> String {
    let pointee = |qualifier| rust.strip_prefix('*')?.trim_start().strip_prefix(qualifier);
    match (pointee("mut "), pointee("const "), rust) {
        (Some(pointee), ..) => c_type(pointee) + " *",
        (_, Some(pointee), _) => c_type(pointee) + " const *",
        (.., "c_uint") => "unsigned".into(),
        (.., "u8") => "unsigned char".into(),
        (.., "u16") => "unsigned short".into(),
        (.., "usize") => "size_t".into(),
        _ => rust.strip_prefix("c_").unwrap_or(rust).into(),
    }
}
