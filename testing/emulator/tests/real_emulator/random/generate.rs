//! Writes random C kernels, in the terms of `prelude.h`.

use std::fmt::Write;

use fastrand::Rng;

const INTEGERS: [&str; 12] =
    ["u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u32", "i32", "u64", "i64"];
const FLOATS: [&str; 2] = ["f32", "f64"];
/// As in `shape.h`.
const RESULTS: usize = 48;
const STATEMENTS: usize = 24;

// In these templates `$` is an expression of the type `@`, `$u32` and the like are of that type,
// and `$any` is of any. `#` is a small number, and `BITS` is the type's width.

const INTEGER_EXPRESSIONS: &[&str] = &[
    "$ + $",
    "$ - $",
    "$ * $",
    "$ + $ + $",
    "$ * $ + $",
    "$ & $",
    "$ | $",
    "$ ^ $",
    "~$",
    "-$",
    "$ & ~$",
    "~($ ^ $)",
    "($ & $) | $",
    "(u64)$ << ($u32 % BITS)",
    "(u32)$ << ($u32 % 32)",
    "$ >> ($u32 % BITS)",
    "((u32)$ << # % BITS) + $",
    "((u32)$ << # % BITS) | $",
    "$ >> # % BITS",
    "($ >> # % BITS) & ((1u << #) - 1)",
    "(i32)($u32 << #) >> #",
    "($ & 0xff00ff) | ($ & ~0xff00ff)",
    "div_@($, $)",
    "rem_@($, $)",
    "div_@($, # + 3)",
    "rem_@($, 1000)",
    "min_@($, $)",
    "max_@($, $)",
    "min_@(min_@($, $), $)",
    "max_@(max_@($, $), $)",
    "max_@(min_@($, $), $)",
    "min_@(max_@($, $), $)",
    "min_@(max_@($, #), 100)",
    "add_sat_@($, $)",
    "mul_or_zero_@($, $)",
    "({ @ a = $, b = $; a > b ? a - b : 0; })",
    "({ @ a = $, b = $; max_@(a, b) - min_@(a, b); })",
    "({ @ a = $; max_@(a, -a); })",
    "$if ? $ : $",
    "$ + $if",
    "$ - $if",
    "$int",
    "@_of_f32($f32)",
    "@_of_f64($f64)",
    "bits_f32($f32)",
    "bits_f64($f64) >> #",
    "(u64)$u32 * $u32 >> 32",
    "(i64)$i32 * $i32 >> 32",
    "(i64)$i32 * $i32 + $i64",
    "(unsigned __int128)$u64 * $u64 >> 64",
    "(u64)($u32 >> 8) * ($u32 >> 8) >> 32",
    "HIDE((i64)($i32 >> 8) * ($i32 >> 8)) >> #",
    "$i16 * $i16 + $i32",
    "$u8 * $u8 + $u8 * $u8",
    "rotate($u32, $u32)",
    "clz32($u32) + ctz64($u64)",
    "ctz32($u32) + clz64($u64)",
    "__builtin_popcount($u32) + __builtin_popcountll($u64)",
    "__builtin_bswap32($u32)",
    "__builtin_bswap64($u64)",
    "$u8 | $u8 << 8 | (u32)$u16 << 16",
    "(u32)(pair($u32) * pair($u32) + pair($u32))",
    "(u32)((i16x2)pair($u32) - ((i16x2)pair($u32) >> # % 16))",
    "(u32)((u16x2){$u16, $u16} << (pair($u32) & 15))",
];

/// `F` is the suffix of the type's builtins.
const FLOAT_EXPRESSIONS: &[&str] = &[
    "$ + $",
    "$ - $",
    "$ * $",
    "$ / $",
    "$ / $",
    "1 / $",
    "-$",
    "$ * #",
    "$ - (@)0.#",
    "__builtin_fmaF($, $, $)",
    "__builtin_fmaF($, (@)1.#, $)",
    "__builtin_fmaF($, -$, (@)2.#)",
    "__builtin_fabsF($)",
    "__builtin_sqrtF($)",
    "__builtin_floorF($)",
    "__builtin_ceilF($)",
    "__builtin_truncF($)",
    "__builtin_rintF($)",
    // Clang 16 loses the sign of a zero here.
    "__builtin_roundF($) + 0",
    "copysign_@($, $)",
    "min_@($, $)",
    "max_@($, $)",
    "min_@(__builtin_fmaxF($, $), $)",
    "max_@(__builtin_fmaxF($, $), $)",
    "min_@(__builtin_fmaxF($ * $, 0), 1)",
    "$if ? $ : -$",
    "$any",
    "$any",
];

const CONDITIONS: &[&str] = &[
    "$ < $",
    "$ <= $",
    "$ > $",
    "$ >= $",
    "$ == $",
    "$ != $",
    "!($ < $)",
    "!($ >= $)",
    "$ < #",
    "$i32 > -#00",
    "$u64 >> # & 1",
    "$if && $if",
    "$if || $if",
    "$if != $if",
    "__builtin_isnan($f32) || __builtin_isinf($f64)",
    "__builtin_isnormal($f64) || !__builtin_isfinite($f32)",
];

/// `$set` assigns to a variable, `$keep` adds to a result, and `$block` is more statements.
const STATEMENTS_ANYWHERE: &[&str] = &[
    "$set",
    "$set",
    "$set",
    "$set",
    "$keep bits_@($);",
    "$keep bits_@($);",
    "if ($if) { $block } else { $block }",
    "for (u32 n = $u32 % 5; n > 0; n--) { $block if ($if) break; }",
    "switch ($u32 % 5) { case 0: $block break; case 2: $block break; default: KEEP_BLOCK; $block }",
    "stack[$u32 % 24] = $u64;",
    "$keep stack[$u32 % 24];",
    "((i16 *)stack)[$u32 % 96] = $i16;",
    "$keep ((i8 *)stack)[$u32 % 192];",
    "small[$u32 % 8] = $u32;",
    "$keep small[$u32 % 8];",
    "{ u64 value = $u64; $keep exchange($if ? &stack[# % 24] : (u64 *)&shared[thread], value); }",
    "{ u32 a = $u32, b = $u32; $keep exchange_parts($if ? &stack[# % 24] : &results[47], a, b); }",
    "$keep exchange_parts((u64 *)&shared[thread], $u32, $u32);",
    "$keep ($if ? helper_0 : helper_1)(own, common, $i32, $f64);",
    "$keep helper_0(own, common, $i32, $f64);",
    "ATOMIC(xor, &out->wide[0], $u64);",
    "ATOMIC(sub, &out->wide[1], $u64);",
    "ATOMIC(or, &out->narrow[$u32 % 4], 1u << $u32 % 32);",
    "ATOMIC_MAX(u64, &out->wide[2], $u64);",
    "ATOMIC_MAX(u32, &out->narrow[4], $u32);",
    "{ u32 step = $u32; ATOMIC(add, &out->narrow[5], ADD_AND_SQUARE(&out->narrow[6], step)); }",
    "{ u32 step = $u32; ATOMIC(add, &out->narrow[7], ADD_AND_SQUARE(&shared_total, step)); }",
    "$keep ATOMIC(and, &shared[thread], $u64);",
    "$keep __atomic_exchange_n(&results[46], $u64, __ATOMIC_SEQ_CST);",
];

/// Every thread of the group must reach these.
const STATEMENTS_TOGETHER: &[&str] = &[
    "{ shared[thread] = $u64; barrier(); $keep shared[$u32 % GROUP_SIZE]; barrier(); }",
    "{ barrier(); $keep ((i8 *)shared)[$u32 % 768] + ((u32 *)shared)[# + thread]; barrier(); }",
    "{ barrier(); $keep shared[thread / 2] - shared[thread / 2 + #]; barrier(); }",
    "$keep shuffle($u32, $u32);",
    "$keep broadcast($u32, #);",
    "$keep ballot($if);",
];

struct Generator {
    random: Rng,
    /// The type of each variable in scope.
    variables: Vec<&'static str>,
    /// The share of inputs that are a thread's own. The rest are common to its group, and what
    /// comes from those alone runs on the scalar unit.
    divergence: f32,
    results: usize,
}

/// `count` kernels, called `kernel_0` and so on.
pub fn kernels(seed: u64, count: usize) -> String {
    let random = Rng::with_seed(seed);
    let mut generator = Generator { random, variables: Vec::new(), divergence: 1.0, results: 0 };
    let mut source = String::from("#include \"prelude.h\"\n");
    for index in 0..2 {
        generator.variables = vec!["i32", "f64"];
        let body = generator.expand("return bits_f64($f64) + $u64 + v0 + bits_f64(v1);", "", 3);
        let parameters = "const input *own, const input *common, i32 v0, f64 v1";
        writeln!(source, "CALLED u64 helper_{index}({parameters}) {{ {body} }}").unwrap();
    }
    for index in 0..count {
        generator.divergence = [1.0, 0.0, 0.5][index % 3];
        let parameters = "const input *__restrict inputs, output *__restrict out";
        let body = generator.kernel_body();
        writeln!(source, "KERNEL kernel_{index}({parameters}) {{\nBEGIN\n{body}END\n}}").unwrap();
    }
    source
}

impl Generator {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.random.usize(..from.len())]
    }

    fn any_type(&mut self) -> &'static str {
        if self.random.f32() < 0.3 { self.pick(&FLOATS) } else { self.pick(&INTEGERS) }
    }

    fn kernel_body(&mut self) -> String {
        let mut body = String::new();
        (self.variables, self.results) = (Vec::new(), 0);
        for index in 0..8 {
            let kind = self.any_type();
            writeln!(body, "{kind} v{index} = {};", self.input(kind)).unwrap();
            self.variables.push(kind);
        }
        for _ in 0..STATEMENTS {
            let together = self.random.f32() < 0.1;
            let choices = if together { STATEMENTS_TOGETHER } else { STATEMENTS_ANYWHERE };
            writeln!(body, "{}", self.one_of(choices, 3)).unwrap();
        }
        body
    }

    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let (template, kind) = (self.pick(templates), self.any_type());
        self.expand(template, kind, depth)
    }

    fn expand(&mut self, template: &str, kind: &str, depth: u32) -> String {
        let suffix = if kind == "f32" { "f(" } else { "(" };
        let template = template.replace('@', kind).replace("F(", suffix);
        let template = template.replace("BITS", kind.get(1..).unwrap_or_default());
        let (mut text, mut rest) = (String::new(), template.as_str());
        while let Some(at) = rest.find(['$', '#']) {
            text += &rest[..at];
            let (mark, after) = rest[at..].split_at(1);
            if mark == "#" {
                write!(text, "{}", self.random.u32(1..32)).unwrap();
                rest = after;
            } else {
                let end = after.find(|it: char| !it.is_alphanumeric()).unwrap_or(after.len());
                text += &self.placeholder(if end == 0 { kind } else { &after[..end] }, depth);
                rest = &after[end..];
            }
        }
        text + rest
    }

    fn placeholder(&mut self, name: &str, depth: u32) -> String {
        let less = depth.saturating_sub(1);
        match name {
            "keep" => {
                // The last two are for statements that name them.
                self.results = (self.results + 1) % (RESULTS - 2);
                format!("results[{}] +=", self.results)
            }
            "set" => {
                let index = self.random.usize(..self.variables.len());
                let template = format!("v{index} = $; $keep bits_@(v{index});");
                self.expand(&template, self.variables[index], depth)
            }
            "block" if depth <= 1 => self.placeholder("set", 1),
            "block" => [(); 2].map(|()| self.one_of(STATEMENTS_ANYWHERE, less)).join(" "),
            "if" if depth == 0 => self.expand("($i32 < $i32)", "", 0),
            "if" => format!("({})", self.one_of(CONDITIONS, less)),
            "any" | "int" => {
                let kind = if name == "any" { self.any_type() } else { self.pick(&INTEGERS) };
                self.placeholder(kind, depth)
            }
            kind if depth == 0 || self.random.f32() < 0.2 => self.leaf(kind),
            kind => {
                let choices =
                    if kind.starts_with('f') { FLOAT_EXPRESSIONS } else { INTEGER_EXPRESSIONS };
                let template = self.pick(choices);
                format!("({kind})({})", self.expand(template, kind, less))
            }
        }
    }

    fn leaf(&mut self, kind: &str) -> String {
        let fitting = (0..self.variables.len()).filter(|&index| self.variables[index] == kind);
        let fitting: Vec<_> = fitting.collect();
        match self.random.u32(..10) {
            0 => format!("({kind}){}", self.random.i32(-20..80)),
            1 => format!("({kind}){:#x}u", self.random.u64(..) >> self.random.u32(..64)),
            2..5 if !fitting.is_empty() => format!("v{}", self.pick(&fitting)),
            _ => self.input(kind),
        }
    }

    fn input(&mut self, kind: &str) -> String {
        let from = if self.random.f32() < self.divergence { "own" } else { "common" };
        let index = self.random.usize(..16);
        match kind {
            "f32" => format!("{from}->floats[{index}]"),
            "f64" => format!("{from}->doubles[{index}]"),
            _ => format!("({kind}){from}->integers[{index}]"),
        }
    }
}
