; Integers that are wider than C offers on every target.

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

define i200 @combine(i20 signext %small, i200 %a, i200 %b, i200 %c) noinline {
  %extended = sext i20 %small to i200
  %least = call i200 @llvm.umin.i200(i200 %a, i200 %b)
  %sum = add i200 %least, %extended
  %result = xor i200 %sum, %c
  ret i200 %result
}

@sum.name = private constant [4 x i8] c"sum\00"
define internal void @sum(ptr %first, ptr %second, ptr %out) {
  %a = load i4096, ptr %first
  %b = load i4096, ptr %second
  %s = add i4096 %a, %b
  %below = icmp slt i4096 %s, %a
  %carry = zext i1 %below to i4096
  %r = sub i4096 %s, %carry
  store i4096 %r, ptr %out, align 1
  ret void
}

@product.name = private constant [8 x i8] c"product\00"
define internal void @product(ptr %first, ptr %second, ptr %out) {
  %a = load i1024, ptr %first
  %b = load i1024, ptr %second
  %r = mul i1024 %a, %b
  store i1024 %r, ptr %out, align 1
  ret void
}

@quotient.name = private constant [9 x i8] c"quotient\00"
define internal void @quotient(ptr %first, ptr %second, ptr %out) {
  %a = load i4096, ptr %first
  %b = load i4096, ptr %second
  %word = load i16, ptr %second
  %bits = and i16 %word, 4095
  %amount = zext i16 %bits to i4096
  %short = lshr i4096 %b, %amount
  %divisor = or i4096 %short, 1
  %r = udiv i4096 %a, %divisor
  store i4096 %r, ptr %out, align 1
  ret void
}

@remainder.name = private constant [10 x i8] c"remainder\00"
define internal void @remainder(ptr %first, ptr %second, ptr %out) {
  %a = load i520, ptr %first
  %b = load i520, ptr %second
  %short = ashr i520 %b, 200
  %even = and i520 %short, -4
  %divisor = or i520 %even, 2
  %r = srem i520 %a, %divisor
  store i520 %r, ptr %out, align 1
  ret void
}

@shifts.name = private constant [7 x i8] c"shifts\00"
define internal void @shifts(ptr %first, ptr %second, ptr %out) {
  %a = load i4096, ptr %first
  %b = load i4096, ptr %second
  %word = load i16, ptr %second
  %bits = and i16 %word, 4095
  %amount = zext i16 %bits to i4096
  %up = shl i4096 %a, %amount
  %down = ashr i4096 %b, %amount
  %r = xor i4096 %up, %down
  store i4096 %r, ptr %out, align 1
  ret void
}

@bits.name = private constant [5 x i8] c"bits\00"
define internal void @bits(ptr %first, ptr %second, ptr %out) {
  %a = load i400, ptr %first
  %b = load i400, ptr %second
  %swapped = call i400 @llvm.bswap.i400(i400 %a)
  store i400 %swapped, ptr %out, align 1
  %zeros = call i400 @llvm.ctlz.i400(i400 %a, i1 false)
  %out64 = getelementptr i8, ptr %out, i64 64
  store i400 %zeros, ptr %out64, align 1
  %ones = call i400 @llvm.ctpop.i400(i400 %b)
  %out128 = getelementptr i8, ptr %out, i64 128
  store i400 %ones, ptr %out128, align 1
  %high = load i256, ptr %first
  %low = load i256, ptr %second
  %funnel = call i256 @llvm.fshl.i256(i256 %high, i256 %low, i256 %high)
  %out192 = getelementptr i8, ptr %out, i64 192
  store i256 %funnel, ptr %out192, align 1
  ret void
}

@overflow.name = private constant [9 x i8] c"overflow\00"
define internal void @overflow(ptr %first, ptr %second, ptr %out) {
  %a = load i256, ptr %first
  %short = load i8, ptr %second
  %b = sext i8 %short to i256
  %signed = call { i256, i1 } @llvm.smul.with.overflow.i256(i256 %a, i256 %b)
  store { i256, i1 } %signed, ptr %out, align 1
  %unsigned = call { i256, i1 } @llvm.umul.with.overflow.i256(i256 %a, i256 %b)
  %out64 = getelementptr i8, ptr %out, i64 64
  store { i256, i1 } %unsigned, ptr %out64, align 1
  %clamped = call i256 @llvm.sadd.sat.i256(i256 %a, i256 %a)
  %out128 = getelementptr i8, ptr %out, i64 128
  store i256 %clamped, ptr %out128, align 1
  ret void
}

@floats.name = private constant [7 x i8] c"floats\00"
define internal void @floats(ptr %first, ptr %second, ptr %out) {
  %a = load i120, ptr %first
  %double = sitofp i120 %a to double
  store double %double, ptr %out, align 1
  %third = fdiv double %double, 3.0
  %back = fptosi double %third to i120
  %out64 = getelementptr i8, ptr %out, i64 64
  store i120 %back, ptr %out64, align 1
  %narrow = call i128 @llvm.fptosi.sat.i128.f64(double %third)
  %out128 = getelementptr i8, ptr %out, i64 128
  store i128 %narrow, ptr %out128, align 1
  ret void
}

@passing.name = private constant [8 x i8] c"passing\00"
define internal void @passing(ptr %first, ptr %second, ptr %out) {
  %a = load i200, ptr %first
  %b = load i200, ptr %second
  %c = trunc i200 %b to i20
  %r = call i200 @combine(i20 signext %c, i200 %a, i200 %b, i200 -5)
  store i200 %r, ptr %out, align 1
  ret void
}

define i32 @main() {
  call void @run(ptr @sum.name, ptr @sum)
  call void @run(ptr @product.name, ptr @product)
  call void @run(ptr @quotient.name, ptr @quotient)
  call void @run(ptr @remainder.name, ptr @remainder)
  call void @run(ptr @shifts.name, ptr @shifts)
  call void @run(ptr @bits.name, ptr @bits)
  call void @run(ptr @overflow.name, ptr @overflow)
  call void @run(ptr @floats.name, ptr @floats)
  call void @run(ptr @passing.name, ptr @passing)
  ret i32 0
}
