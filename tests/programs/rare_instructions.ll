; Instructions and intrinsics that clang seldom or never emits for C.

@format = private constant [12 x i8] c"%s %016llx\0A\00"
@state = internal global i64 88172645463325252
@checksum = internal global i64 0

declare i32 @printf(ptr, ...)

; Zero, all ones, something short or something long.
define internal i64 @input() noinline {
  %old = load volatile i64, ptr @state
  %scaled = mul i64 %old, 6364136223846793005
  %new = add i64 %scaled, 1442695040888963407
  store volatile i64 %new, ptr @state
  %bits = call i64 @llvm.bswap.i64(i64 %new)
  %choice = lshr i64 %new, 57
  %amount = call i64 @llvm.usub.sat.i64(i64 %choice, i64 40)
  %limited = call i64 @llvm.umin.i64(i64 %amount, i64 63)
  %word = ashr i64 %bits, %limited
  ret i64 %word
}

define internal void @mix(i64 %word) noinline {
  %old = load i64, ptr @checksum
  %turned = call i64 @llvm.fshl.i64(i64 %old, i64 %old, i64 23)
  %joined = add i64 %turned, %word
  %new = mul i64 %joined, 1099511628211
  store i64 %new, ptr @checksum
  ret void
}

; Calls a test with the addresses of two inputs and an output of 512 bytes each, and prints a checksum of the outputs.
define internal void @run(ptr %name, ptr %test) noinline {
entry:
  %inputs = alloca [128 x i64], align 64
  %output = alloca [64 x i64], align 64
  %second = getelementptr i64, ptr %inputs, i64 64
  store i64 0, ptr @checksum
  br label %fill
fill:
  %count = phi i64 [ 0, %entry ], [ %next, %fill ], [ %next, %again ]
  %index = and i64 %count, 127
  %place = getelementptr i64, ptr %inputs, i64 %index
  %word = call i64 @input()
  store i64 %word, ptr %place
  %next = add i64 %count, 1
  %is_full = icmp eq i64 %index, 127
  br i1 %is_full, label %call, label %fill
call:
  call void @llvm.memset.p0.i64(ptr %output, i8 0, i64 512, i1 false)
  call void %test(ptr %inputs, ptr %second, ptr %output)
  br label %sum
sum:
  %position = phi i64 [ 0, %call ], [ %following, %sum ]
  %source = getelementptr i64, ptr %output, i64 %position
  %result = load i64, ptr %source
  call void @mix(i64 %result)
  %following = add i64 %position, 1
  %is_summed = icmp eq i64 %following, 64
  br i1 %is_summed, label %again, label %sum
again:
  %is_done = icmp eq i64 %next, 5120
  br i1 %is_done, label %report, label %fill
report:
  %total = load i64, ptr @checksum
  call i32 (ptr, ...) @printf(ptr @format, ptr %name, i64 %total)
  ret void
}

%record = type { i8, [2 x { i16, i64 }], i128, <4 x i32>, {} }

@relative = private constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @format to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @addresses.name to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
]

define %record @change(%record %record, [2 x i64] %addends) noinline {
  %old = extractvalue %record %record, 1, 1, 1
  %addend = extractvalue [2 x i64] %addends, 1
  %new = add i64 %old, %addend
  %changed = insertvalue %record %record, i64 %new, 1, 0, 1
  ret %record %changed
}

@aggregates.name = private constant [11 x i8] c"aggregates\00"
define internal void @aggregates(ptr %first, ptr %second, ptr %out) {
  %a = load %record, ptr %first
  %b = load %record, ptr %second
  %byte = extractvalue %record %a, 0
  %is_odd = trunc i8 %byte to i1
  %chosen = select i1 %is_odd, %record %a, %record %b
  %frozen = freeze %record %chosen
  %r = call %record @change(%record %frozen, [2 x i64] [i64 3, i64 4])
  store %record %r, ptr %out, align 1
  ret void
}

@wrapping_atomics.name = private constant [17 x i8] c"wrapping_atomics\00"
define internal void @wrapping_atomics(ptr %first, ptr %second, ptr %out) {
  %a = load i32, ptr %first
  %b = load i32, ptr %second
  store i32 %a, ptr %out
  %up = atomicrmw uinc_wrap ptr %out, i32 %b seq_cst
  %down = atomicrmw udec_wrap ptr %out, i32 %a monotonic
  %fitting = atomicrmw usub_cond ptr %out, i32 %b acquire
  %clamped = atomicrmw usub_sat ptr %out, i32 7 release
  %out4 = getelementptr i8, ptr %out, i64 4
  store i32 %up, ptr %out4, align 1
  %out8 = getelementptr i8, ptr %out, i64 8
  store i32 %down, ptr %out8, align 1
  %out12 = getelementptr i8, ptr %out, i64 12
  store i32 %fitting, ptr %out12, align 1
  %out16 = getelementptr i8, ptr %out, i64 16
  store i32 %clamped, ptr %out16, align 1
  %x = sitofp i32 %a to double
  %y = sitofp i32 %b to double
  store atomic double %x, ptr %first seq_cst, align 8
  %old = atomicrmw fmax ptr %first, double %y seq_cst
  %largest = atomicrmw xchg ptr %first, double %old seq_cst
  %out24 = getelementptr i8, ptr %out, i64 24
  store double %largest, ptr %out24, align 1
  ret void
}

@booleans.name = private constant [9 x i8] c"booleans\00"
define internal void @booleans(ptr %first, ptr %second, ptr %out) {
  %a = load i8, ptr %first
  %b = load i8, ptr %second
  %p = trunc i8 %a to i1
  %q = trunc i8 %b to i1
  %sum = add i1 %p, %q
  store i1 %sum, ptr %out, align 1
  %less = icmp slt i1 %p, %q
  %out1 = getelementptr i8, ptr %out, i64 1
  store i1 %less, ptr %out1, align 1
  %number = sitofp i1 %p to float
  %out4 = getelementptr i8, ptr %out, i64 4
  store float %number, ptr %out4, align 1
  switch i1 %q, label %exit [ i1 true, label %set ]
set:
  %out8 = getelementptr i8, ptr %out, i64 8
  store i8 1, ptr %out8, align 1
  br label %exit
exit:
  ret void
}

@saturation.name = private constant [11 x i8] c"saturation\00"
define internal void @saturation(ptr %first, ptr %second, ptr %out) {
  %a = load i32, ptr %first
  %b = load i32, ptr %second
  %amount = and i32 %b, 31
  %signed = call i32 @llvm.sshl.sat.i32(i32 %a, i32 %amount)
  store i32 %signed, ptr %out, align 1
  %unsigned = call i32 @llvm.ushl.sat.i32(i32 %a, i32 %amount)
  %out4 = getelementptr i8, ptr %out, i64 4
  store i32 %unsigned, ptr %out4, align 1
  %order = call i8 @llvm.scmp.i8.i32(i32 %a, i32 %b)
  %out8 = getelementptr i8, ptr %out, i64 8
  store i8 %order, ptr %out8, align 1
  %x = bitcast i32 %a to float
  %byte = call i8 @llvm.fptosi.sat.i8.f32(float %x)
  %out9 = getelementptr i8, ptr %out, i64 9
  store i8 %byte, ptr %out9, align 1
  %word = call i64 @llvm.fptoui.sat.i64.f32(float %x)
  %out16 = getelementptr i8, ptr %out, i64 16
  store i64 %word, ptr %out16, align 1
  %y = load double, ptr %second
  %whole = call i32 @llvm.fptosi.sat.i32.f64(double %y)
  %out24 = getelementptr i8, ptr %out, i64 24
  store i32 %whole, ptr %out24, align 1
  ret void
}

@mathematics.name = private constant [12 x i8] c"mathematics\00"
define internal void @mathematics(ptr %first, ptr %second, ptr %out) {
  %a = load i16, ptr %first
  %whole = sitofp i16 %a to double
  %x = fdiv double %whole, 8.0
  %both = call { double, double } @llvm.sincos.f64(double %x)
  store { double, double } %both, ptr %out, align 1
  %rounded = call i64 @llvm.lround.i64.f64(double %x)
  %out16 = getelementptr i8, ptr %out, i64 16
  store i64 %rounded, ptr %out16, align 1
  %nearest = call i64 @llvm.llrint.i64.f64(double %x)
  %out24 = getelementptr i8, ptr %out, i64 24
  store i64 %nearest, ptr %out24, align 1
  %scaled = call double @llvm.ldexp.f64.i32(double %x, i32 -3)
  %canonical = call double @llvm.canonicalize.f64(double %scaled)
  %negated = fneg double %x
  %largest = call double @llvm.maximum.f64(double %canonical, double %negated)
  %out32 = getelementptr i8, ptr %out, i64 32
  store double %largest, ptr %out32, align 1
  %half = fptrunc double %x to half
  %floor = call half @llvm.floor.f16(half %half)
  %magnitude = call half @llvm.fabs.f16(half %floor)
  %root = call half @llvm.sqrt.f16(half %magnitude)
  %out40 = getelementptr i8, ptr %out, i64 40
  store half %root, ptr %out40, align 1
  ret void
}

@addresses.name = private constant [10 x i8] c"addresses\00"
define internal void @addresses(ptr %first, ptr %second, ptr %out) {
  %a = load i64, ptr %first
  %index = and i64 %a, 4
  %text = call ptr @llvm.load.relative.i64(ptr @relative, i64 %index)
  %letter = load i8, ptr %text
  store i8 %letter, ptr %out, align 1
  %inside = getelementptr i8, ptr %second, i64 13
  %rounded = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -8)
  call void @llvm.prefetch.p0(ptr %rounded, i32 0, i32 3, i32 1)
  %word = load i64, ptr %rounded
  %expected = call i64 @llvm.expect.i64(i64 %word, i64 0)
  %out8 = getelementptr i8, ptr %out, i64 8
  store i64 %expected, ptr %out8, align 1
  %size = call i64 @llvm.objectsize.i64.p0(ptr %first, i1 false, i1 true, i1 false)
  %out16 = getelementptr i8, ptr %out, i64 16
  store i64 %size, ptr %out16, align 1
  %is_known = call i1 @llvm.is.constant.i64(i64 %a)
  %out24 = getelementptr i8, ptr %out, i64 24
  store i1 %is_known, ptr %out24, align 1
  ret void
}

define i32 @main() {
  call void @run(ptr @aggregates.name, ptr @aggregates)
  call void @run(ptr @wrapping_atomics.name, ptr @wrapping_atomics)
  call void @run(ptr @booleans.name, ptr @booleans)
  call void @run(ptr @saturation.name, ptr @saturation)
  call void @run(ptr @mathematics.name, ptr @mathematics)
  call void @run(ptr @addresses.name, ptr @addresses)
  ret i32 0
}
