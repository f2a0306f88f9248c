; Masks, and vectors of pointers, of odd integers and of odd lengths.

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

define <8 x i1> @set_lane(<8 x i1> %mask, i32 %lane) noinline {
  %changed = insertelement <8 x i1> %mask, i1 true, i32 %lane
  ret <8 x i1> %changed
}

@mask_to_bits.name = private constant [13 x i8] c"mask_to_bits\00"
define internal void @mask_to_bits(ptr %first, ptr %second, ptr %out) {
  %a = load <32 x i8>, ptr %first
  %b = load <32 x i8>, ptr %second
  %mask = icmp slt <32 x i8> %a, %b
  %bits = bitcast <32 x i1> %mask to i32
  store i32 %bits, ptr %out, align 1
  %c = load <4 x i64>, ptr %first
  %few = icmp ugt <4 x i64> %c, splat (i64 1000)
  %nibble = bitcast <4 x i1> %few to i4
  %byte = zext i4 %nibble to i8
  %out4 = getelementptr i8, ptr %out, i64 4
  store i8 %byte, ptr %out4, align 1
  %all = call i1 @llvm.vector.reduce.and.v4i1(<4 x i1> %few)
  %out5 = getelementptr i8, ptr %out, i64 5
  store i1 %all, ptr %out5, align 1
  %out8 = getelementptr i8, ptr %out, i64 8
  store <32 x i1> %mask, ptr %out8, align 1
  ret void
}

@bits_to_mask.name = private constant [13 x i8] c"bits_to_mask\00"
define internal void @bits_to_mask(ptr %first, ptr %second, ptr %out) {
  %a = load <16 x i16>, ptr %first
  %b = load <16 x i16>, ptr %second
  %bits = load i16, ptr %second
  %mask = bitcast i16 %bits to <16 x i1>
  %chosen = select <16 x i1> %mask, <16 x i16> %a, <16 x i16> %b
  store <16 x i16> %chosen, ptr %out, align 1
  %loaded = load <8 x i1>, ptr %first
  %wide = sext <8 x i1> %loaded to <8 x i32>
  %out32 = getelementptr i8, ptr %out, i64 32
  store <8 x i32> %wide, ptr %out32, align 1
  ret void
}

@mask_widths.name = private constant [12 x i8] c"mask_widths\00"
define internal void @mask_widths(ptr %first, ptr %second, ptr %out) {
entry:
  %bytes = load <8 x i8>, ptr %first
  %words = load <8 x i64>, ptr %second
  %narrow = icmp sgt <8 x i8> %bytes, zeroinitializer
  %wide = icmp slt <8 x i64> %words, splat (i64 -1)
  br label %loop
loop:
  %mask = phi <8 x i1> [ %wide, %entry ], [ %turned, %loop ]
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %flipped = xor <8 x i1> %mask, %narrow
  %turned = shufflevector <8 x i1> %flipped, <8 x i1> %wide, <8 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8>
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, 3
  br i1 %is_done, label %exit, label %loop
exit:
  %passed = call <8 x i1> @set_lane(<8 x i1> %turned, i32 %next)
  %numbers = zext <8 x i1> %passed to <8 x i16>
  store <8 x i16> %numbers, ptr %out, align 1
  ret void
}

@pointers.name = private constant [9 x i8] c"pointers\00"
define internal void @pointers(ptr %first, ptr %second, ptr %out) {
  %indices = load <3 x i16>, ptr %first
  %addresses = getelementptr [3 x i32], ptr @state, <3 x i16> %indices
  %is_above = icmp sgt <3 x i16> %indices, zeroinitializer
  %chosen = select <3 x i1> %is_above, <3 x ptr> %addresses, <3 x ptr> <ptr @state, ptr getelementptr (i8, ptr @state, i64 4), ptr @state>
  %numbers = ptrtoint <3 x ptr> %chosen to <3 x i64>
  %base = ptrtoint <3 x ptr> <ptr @state, ptr @state, ptr @state> to <3 x i64>
  %distances = sub <3 x i64> %numbers, %base
  store <3 x i64> %distances, ptr %out, align 1
  ret void
}

@odd_lanes.name = private constant [10 x i8] c"odd_lanes\00"
define internal void @odd_lanes(ptr %first, ptr %second, ptr %out) {
  %words = load <4 x i32>, ptr %first
  %a = trunc <4 x i32> %words to <4 x i24>
  %product = mul <4 x i24> %a, <i24 3, i24 -5, i24 7, i24 1000>
  %lowered = ashr <4 x i24> %product, splat (i24 3)
  %bits = bitcast <4 x i24> %lowered to i96
  store i96 %bits, ptr %out, align 1
  %b = load <2 x i128>, ptr %second
  %extended = sext <2 x i64> <i64 -1, i64 99> to <2 x i128>
  %sum = add <2 x i128> %b, %extended
  %out16 = getelementptr i8, ptr %out, i64 16
  store <2 x i128> %sum, ptr %out16, align 1
  ret void
}

@odd_lengths.name = private constant [12 x i8] c"odd_lengths\00"
define internal void @odd_lengths(ptr %first, ptr %second, ptr %out) {
  %a = load <14 x i32>, ptr %first
  %b = load <14 x i32>, ptr %second
  %divisors = or <14 x i32> %b, splat (i32 1)
  %quotients = udiv <14 x i32> %a, %divisors
  store <14 x i32> %quotients, ptr %out, align 1
  %bytes = trunc <14 x i32> %a to <14 x i8>
  %out56 = getelementptr i8, ptr %out, i64 56
  store <14 x i8> %bytes, ptr %out56, align 1
  %zeros = call <14 x i32> @llvm.ctlz.v14i32(<14 x i32> %a, i1 false)
  %trailing = call <14 x i32> @llvm.cttz.v14i32(<14 x i32> %b, i1 false)
  %funnel = call <14 x i32> @llvm.fshr.v14i32(<14 x i32> %zeros, <14 x i32> %a, <14 x i32> %trailing)
  %out72 = getelementptr i8, ptr %out, i64 72
  store <14 x i32> %funnel, ptr %out72, align 1
  %largest = call i8 @llvm.vector.reduce.smax.v14i8(<14 x i8> %bytes)
  %out71 = getelementptr i8, ptr %out, i64 71
  store i8 %largest, ptr %out71, align 1
  ret void
}

@saturation.name = private constant [11 x i8] c"saturation\00"
define internal void @saturation(ptr %first, ptr %second, ptr %out) {
  %a = load <4 x float>, ptr %first
  %words = call <4 x i32> @llvm.fptosi.sat.v4i32.v4f32(<4 x float> %a)
  store <4 x i32> %words, ptr %out, align 1
  %bytes = call <4 x i8> @llvm.fptoui.sat.v4i8.v4f32(<4 x float> %a)
  %out16 = getelementptr i8, ptr %out, i64 16
  store <4 x i8> %bytes, ptr %out16, align 1
  %b = load <4 x i32>, ptr %second
  %both = call { <4 x i32>, <4 x i1> } @llvm.umul.with.overflow.v4i32(<4 x i32> %words, <4 x i32> %b)
  %flags = extractvalue { <4 x i32>, <4 x i1> } %both, 1
  %spread = sext <4 x i1> %flags to <4 x i8>
  %out20 = getelementptr i8, ptr %out, i64 20
  store <4 x i8> %spread, ptr %out20, align 1
  ret void
}

define i32 @main() {
  call void @run(ptr @mask_to_bits.name, ptr @mask_to_bits)
  call void @run(ptr @bits_to_mask.name, ptr @bits_to_mask)
  call void @run(ptr @mask_widths.name, ptr @mask_widths)
  call void @run(ptr @pointers.name, ptr @pointers)
  call void @run(ptr @odd_lanes.name, ptr @odd_lanes)
  call void @run(ptr @odd_lengths.name, ptr @odd_lengths)
  call void @run(ptr @saturation.name, ptr @saturation)
  ret i32 0
}
