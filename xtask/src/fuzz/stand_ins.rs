//! Plain IR for the intrinsics that llc cannot compile at some types, so that its build can still be the reference.

use super::types::{Element, Type};

/// The definition of the function `symbol`, if it must take the place of the intrinsic `name` at `ty`.
pub fn definition(symbol: &str, name: &str, ty: Type) -> Option<String> {
    let (parameters, body) = match (name, ty.element) {
        ("fshl" | "fshr", Element::Integer(129..)) => (format!(", {ty} %amount"), funnel_shift(name == "fshl", ty)),
        ("minimum" | "maximum", Element::Extended | Element::Quad) => (String::new(), extreme(name == "minimum", ty)),
        _ => return None,
    };
    Some(format!("define internal {ty} {symbol}({ty} %a, {ty} %b{parameters}) {{\n{body}\nret {ty} %result\n}}\n"))
}

fn funnel_shift(is_left: bool, ty: Type) -> String {
    let (bits, (up, down, whole)) = (ty.bits(), if is_left { ("%n", "%rest", "%a") } else { ("%rest", "%n", "%b") });
    format!(
        "%n = urem {ty} %amount, {bits}
         %rest = sub {ty} {bits}, %n
         %high = shl {ty} %a, {up}
         %low = lshr {ty} %b, {down}
         %joined = or {ty} %high, %low
         %is_whole = icmp eq {ty} %n, 0
         %result = select i1 %is_whole, {ty} {whole}, {ty} %joined"
    )
}

/// Equal operands differ at most in the sign of zero, which their bits decide. The sum is NaN if either is.
fn extreme(is_least: bool, ty: Type) -> String {
    let (flag, integer) = (ty.with_bits(1), ty.with_bits(ty.element_bits()));
    let (order, merge) = if is_least { ("olt", "or") } else { ("ogt", "and") };
    format!(
        "%a.bits = bitcast {ty} %a to {integer}
         %b.bits = bitcast {ty} %b to {integer}
         %merged.bits = {merge} {integer} %a.bits, %b.bits
         %merged = bitcast {integer} %merged.bits to {ty}
         %is_first = fcmp {order} {ty} %a, %b
         %is_equal = fcmp oeq {ty} %a, %b
         %is_nan = fcmp uno {ty} %a, %b
         %sum = fadd {ty} %a, %b
         %unequal = select {flag} %is_first, {ty} %a, {ty} %b
         %ordered = select {flag} %is_equal, {ty} %merged, {ty} %unequal
         %result = select {flag} %is_nan, {ty} %sum, {ty} %ordered"
    )
}
