//! Random accesses to *windows*: initialised stretches of frames and globals, some of them very far from any base.

use super::body::{Body, Value};
use super::types::{Element, Type};
use crate::random::Choose;

/// An access starts in the first half, and is no longer than the second.
const WINDOW_BYTES: u32 = 1024;
const START_BYTES: u32 = WINDOW_BYTES / 2;
pub const GLOBAL_BYTES: u32 = 1 << 26;

impl Body<'_> {
    /// Writes the function's allocas, and gives each object with its size.
    pub fn allocate(&mut self) -> Vec<(String, u32)> {
        let mut objects = vec![("@far".to_owned(), GLOBAL_BYTES)];
        for _ in 0..self.program.rng.u32(..4) {
            let rng = &mut self.program.rng;
            let size = WINDOW_BYTES + 16 * rng.weighted(&[(6, 0), (2, 300), (1, 4200), (1, 66000)]);
            let align = rng.weighted(&[(8, 16), (1, 64), (1, 4096)]);
            objects.push((self.define(format_args!("alloca [{size} x i8], align {align}")), size));
        }
        objects
    }

    pub fn open_windows(&mut self, mut objects: Vec<(String, u32)>) {
        if self.form.is_none() && self.program.rng.percent(20) {
            let byte = self.define("load i8, ptr @noise");
            let extra = self.define(format_args!("zext i8 {byte} to i32"));
            let size = self.define(format_args!("add i32 {extra}, {WINDOW_BYTES}"));
            objects.push((self.define(format_args!("alloca i8, i32 {size}, align 32")), WINDOW_BYTES));
        }
        for (object, size) in objects {
            let rng = &mut self.program.rng;
            let (offset, source) = (16 * rng.u32(..=(size - WINDOW_BYTES) / 16), rng.u32(..WINDOW_BYTES));
            let window = self.define(format_args!("getelementptr i8, ptr {object}, i64 {offset}"));
            self.copy("memcpy", &window, &format!("getelementptr (i8, ptr @noise, i64 {source})"), WINDOW_BYTES);
            self.windows.push(window);
        }
    }

    fn copy(&mut self, name: &str, target: &str, source: &str, length: u32) {
        let callee = format!("void @llvm.{name}.p0.p0.i64");
        self.program.declare(&callee, "ptr, ptr, i64, i1");
        self.statement(format_args!("call {callee}(ptr {target}, ptr {source}, i64 {length}, i1 false)"));
    }

    /// An address that is a multiple of `align`.
    fn address(&mut self, align: u32) -> String {
        let mut base = self.program.rng.pick(&self.windows);
        if self.program.rng.percent(15) {
            let (scale, bits) = (align * self.program.rng.pick(&[1, 1, 2, 3]), self.program.rng.pick(&[8, 16, 32, 64]));
            let index = self.below(Type::integer(bits), (START_BYTES / 2 / scale).min(100));
            base = self.define(format_args!("getelementptr [{scale} x i8], ptr {base}, {index}"));
        }
        let offset = align * self.program.rng.u32(..START_BYTES / 2 / align);
        let address = self.define(format_args!("getelementptr i8, ptr {base}, i64 {offset}"));
        if self.program.rng.percent(25) { self.by_detour(&address) } else { address }
    }

    /// The same address, as `base + index * stride + offset` with a stride and an offset of any size.
    fn by_detour(&mut self, address: &str) -> String {
        let rng = &mut self.program.rng;
        let (small, large, edge) = (1 << rng.u32(..5), 1 << rng.u32(..34), (1 << rng.u32(..34)) + rng.i64(-1..=1));
        let stride: i64 = rng.weighted(&[(3, small), (3, large), (1, edge.max(1))]);
        let (offset, bits) = (rng.weighted(&[(3, 0), (1, edge), (1, -edge)]), rng.pick(&[32, 64]));
        let narrow = self.load(Type::integer(bits));
        let mut index = match self.program.rng.pick(&["sext", "zext"]) {
            _ if bits == 64 => narrow,
            extension => self.cast(extension, &narrow, Type::integer(64)),
        };
        if self.program.rng.percent(30) {
            let (op, amount) = (self.program.rng.pick(&["shl", "add", "mul"]), self.program.rng.u32(..10));
            index = self.binary(op, &index, &Value::splat(index.ty, amount));
        }
        let scaled = self.binary("mul", &index, &Value::splat(index.ty, stride));
        let back = self.binary("sub", &Value::splat(index.ty, -offset), &scaled);
        let base = self.define(format_args!("getelementptr i8, ptr {address}, {back}"));
        let element = self.define(format_args!("getelementptr [{stride} x i8], ptr {base}, {index}"));
        match offset {
            0 => element,
            _ => self.define(format_args!("getelementptr i8, ptr {element}, i64 {offset}")),
        }
    }

    /// The pointer operand of a load or store, with its alignment.
    fn place(&mut self) -> String {
        let align = self.program.rng.pick(&[1, 1, 4, 8, 16]);
        format!("ptr {}, align {align}", self.address(align))
    }

    pub fn load(&mut self, ty: Type) -> Value {
        // Random bits seldom make a float of everyday size.
        if ty.element == Element::Extended || ty.is_float() && self.program.rng.percent(70) {
            let whole = self.load(ty.with_bits(16));
            let (whole, scale) = (self.cast("sitofp", &whole, ty), Value::splat(ty, ty.float(0.046875)));
            return self.binary("fmul", &whole, &scale);
        } else if !ty.element_bits().is_multiple_of(8) {
            let padded = self.load(ty.with_bits(ty.element_bits().next_multiple_of(8)));
            return self.resize(&padded, ty.element_bits());
        }
        let loaded = if is_maskable(ty) && self.program.rng.percent(12) {
            let others = self.constant(ty);
            self.masked(others, false)
        } else {
            let place = self.place();
            self.emit(ty, format_args!("load {ty}, {place}"))
        };
        self.definite(&loaded)
    }

    /// Stores the chosen lanes of `value`, or loads them over it.
    fn masked(&mut self, value: Value, is_store: bool) -> Value {
        let (ty, lanes) = (value.ty, value.ty.lanes.unwrap_or(1));
        let bytes = self.load(ty.with_bits(24));
        let mask = self.compare("icmp slt", &bytes, &Value::splat(bytes.ty, 0));
        let (mut address, mut pointer, mut suffix) = (self.address(1), "ptr".to_owned(), ".p0".to_owned());
        let names = self.program.rng.pick(&[["load", "store"], ["gather", "scatter"], ["expandload", "compressstore"]]);
        match names[0] {
            "gather" => {
                let indices = ty.with_bits(32).constant(|| self.program.rng.u32(..START_BYTES / 2).to_string());
                address = self.define(format_args!("getelementptr i8, ptr {address}, {} {indices}", ty.with_bits(32)));
                (pointer, suffix) = (format!("<{lanes} x ptr>"), format!(".v{lanes}p0"));
            }
            "expandload" => suffix.clear(),
            _ => {}
        }
        let name = format!("@llvm.masked.{}.{}{suffix}", names[usize::from(is_store)], ty.mangled());
        if is_store {
            self.program.declare(&format!("void {name}"), format_args!("{ty}, {pointer}, {}", mask.ty));
            self.statement(format_args!("call void {name}({value}, {pointer} align 1 {address}, {mask})"));
            return value;
        }
        self.program.declare(&format!("{ty} {name}"), format_args!("{pointer}, {}, {ty}", mask.ty));
        self.emit(ty, format_args!("call {ty} {name}({pointer} align 1 {address}, {mask}, {value})"))
    }

    /// A store, an atomic operation or a copy.
    pub fn change_memory(&mut self) {
        match self.program.rng.u32(..10) {
            0 => {
                let [target, source] = [(); 2].map(|()| self.address(1));
                let length = self.program.rng.u32(..100);
                self.copy("memmove", &target, &source, length);
            }
            1 => {
                let (address, byte) = (self.address(1), self.operand(Type::integer(8)));
                let length = self.below(Type::integer(64), 100);
                self.program.declare("void @llvm.memset.p0.i64", "ptr, i8, i64, i1");
                self.statement(format_args!(
                    "call void @llvm.memset.p0.i64(ptr {address}, {byte}, {length}, i1 false)"
                ));
            }
            2 => {
                let ty = Type::integer(8 << self.program.rng.u32(..4));
                let ops = ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap"];
                let (op, address, value) = (self.program.rng.pick(&ops), self.address(8), self.operand(ty));
                let old = self.emit(ty, format_args!("atomicrmw {op} ptr {address}, {value} seq_cst, align 8"));
                self.offer(old);
            }
            _ => {
                let ty = self.any_type();
                let value = self.operand(ty);
                let value = match ty.is_float() {
                    true => self.definite(&value),
                    false => self.resize(&value, ty.element_bits().next_multiple_of(8)),
                };
                if is_maskable(value.ty) && self.program.rng.percent(25) {
                    self.masked(value, true);
                } else {
                    let place = self.place();
                    self.statement(format_args!("store {value}, {place}"));
                }
            }
        }
    }
}

fn is_maskable(ty: Type) -> bool {
    ty.lanes.is_some_and(|lanes| lanes <= 16) && [8, 16, 32, 64].contains(&ty.element_bits())
}
