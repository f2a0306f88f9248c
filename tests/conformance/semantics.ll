; Corners of the language reference. Like the programs that include check.h, it prints each wrong answer, and a count.

@wrong = private constant [28 x i8] c"check %d: %lx, and not %lx\0A\00"
@total = private constant [11 x i8] c"%d checks\0A\00"
@checks = internal global i32 0

declare i32 @printf(ptr, ...)

define void @check(i64 %found, i64 %right) {
  %before = load i32, ptr @checks
  %number = add i32 %before, 1
  store i32 %number, ptr @checks
  %is_right = icmp eq i64 %found, %right
  br i1 %is_right, label %done, label %report
report:
  call i32 (ptr, ...) @printf(ptr @wrong, i32 %number, i64 %found, i64 %right)
  br label %done
done:
  ret void
}

; Overwrites the registers that an undefined value would be in.
define i64 @scramble(i64 %first, i64 %second) {
  call void @check(i64 %first, i64 %first)
  ret i64 %first
}

define void @freeze_holds_through_other_names() {
  %address = inttoptr i64 poison to ptr
  br label %next
next:
  %merged = phi ptr [%address, %0]
  %bits = ptrtoint ptr %merged to i64
  %frozen = freeze i64 %bits
  %first = call i64 @scramble(i64 %frozen, i64 1)
  call i64 @scramble(i64 1234, i64 5678)
  %second = call i64 @scramble(i64 %frozen, i64 2)
  call void @check(i64 %first, i64 %second)
  ret void
}

define void @fused_bfloat(bfloat %left, bfloat %right, bfloat %addend, i64 %expected) {
  %result = call bfloat @llvm.fma.bf16(bfloat %left, bfloat %right, bfloat %addend)
  %bits = bitcast bfloat %result to i16
  %wide = zext i16 %bits to i64
  call void @check(i64 %wide, i64 %expected)
  ret void
}

; In both orders, as scalars and as vectors.
define void @extremes(float %left, float %right, float %least, float %greatest) {
  %bounds = insertelement <2 x float> poison, float %least, i32 0
  %both_bounds = insertelement <2 x float> %bounds, float %greatest, i32 1
  %expected = bitcast <2 x float> %both_bounds to i64
  %low = call float @llvm.minimumnum.f32(float %left, float %right)
  %high = call float @llvm.maximumnum.f32(float %right, float %left)
  %one = insertelement <2 x float> poison, float %low, i32 0
  %two = insertelement <2 x float> %one, float %high, i32 1
  %scalars = bitcast <2 x float> %two to i64
  call void @check(i64 %scalars, i64 %expected)
  %start = insertelement <2 x float> poison, float %left, i32 0
  %pair = insertelement <2 x float> %start, float %right, i32 1
  %swapped = shufflevector <2 x float> %pair, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %lows = call <2 x float> @llvm.minimumnum.v2f32(<2 x float> %swapped, <2 x float> %pair)
  %highs = call <2 x float> @llvm.maximumnum.v2f32(<2 x float> %pair, <2 x float> %swapped)
  %firsts = shufflevector <2 x float> %lows, <2 x float> %highs, <2 x i32> <i32 0, i32 2>
  %vectors = bitcast <2 x float> %firsts to i64
  call void @check(i64 %vectors, i64 %expected)
  ret void
}

define void @least_of_any_sign(double %left, double %right, i64 %expected) {
  %least = call nsz double @llvm.minimumnum.f64(double %left, double %right)
  %bits = bitcast double %least to i64
  call void @check(i64 %bits, i64 %expected)
  ret void
}

define void @filled(i64 %count, i64 %expected) {
  %word = alloca i64
  store i64 0, ptr %word
  call void @llvm.experimental.memset.pattern.p0.i16.i64(ptr %word, i16 u0xabcd, i64 %count, i1 false)
  %found = load i64, ptr %word
  call void @check(i64 %found, i64 %expected)
  ret void
}

declare void @nowhere() "dontcall-error"="it does not exist"

define void @only_for_constants(i32 %number) {
  %is_known = call i1 @llvm.is.constant.i32(i32 %number)
  br i1 %is_known, label %known, label %done
known:
  call void @nowhere()
  br label %done
done:
  %path = phi i64 [1, %known], [2, %0]
  call void @check(i64 %path, i64 2)
  ret void
}

; The call has arguments on the stack, which lie below the alloca.
define void @latest_alloca(i64 %bytes) {
  %array = alloca i8, i64 %bytes, align 16
  call tailcc i64 @spread(i64 1, i256 2, i256 3, i256 4)
  %stack = call ptr @llvm.stacksave.p0()
  %offset = call i64 @llvm.get.dynamic.area.offset.i64()
  %latest = getelementptr i8, ptr %stack, i64 %offset
  %found = ptrtoint ptr %latest to i64
  %expected = ptrtoint ptr %array to i64
  call void @check(i64 %found, i64 %expected)
  ret void
}

define tailcc i64 @spread(i64 %first, i256 %second, i256 %third, i256 %fourth) {
  %sum = add i256 %second, %third
  %difference = sub i256 %sum, %fourth
  %top = lshr i256 %difference, 192
  %narrow = trunc i256 %top to i64
  %result = add i64 %narrow, %first
  ret i64 %result
}

define tailcc i64 @tail_call_grows_the_arguments(i64 %number) {
  %result = musttail call tailcc i64 @spread(i64 %number, i256 -1, i256 -1, i256 5)
  ret i64 %result
}

%Triple = type [3 x i64]

define i64 @weigh(ptr byval(%Triple) %heavy, ptr byval(%Triple) %light) {
  %last = getelementptr i64, ptr %heavy, i64 2
  %tens = load i64, ptr %last
  %ones = load i64, ptr %light
  %scaled = mul i64 %tens, 10
  %sum = add i64 %scaled, %ones
  ret i64 %sum
}

define i64 @tail_call_swaps_its_copies(ptr byval(%Triple) %first, ptr byval(%Triple) %second) {
  %result = musttail call i64 @weigh(ptr byval(%Triple) %second, ptr byval(%Triple) %first)
  ret i64 %result
}

@low = constant %Triple [i64 1, i64 2, i64 3]
@high = constant %Triple [i64 4, i64 5, i64 6]

define i32 @main() {
  call void @freeze_holds_through_other_names()

  ; Each product lies halfway between two numbers, and the tiny addend decides.
  call void @fused_bfloat(bfloat 0xR3F88, bfloat 0xR3F88, bfloat 0xR0080, i64 u0x3F91)
  call void @fused_bfloat(bfloat 0xR3F88, bfloat 0xR3F98, bfloat 0xR8080, i64 u0x3FA1)
  call void @fused_bfloat(bfloat 0xRBF88, bfloat 0xR3F88, bfloat 0xR8080, i64 u0xBF91)
  call void @fused_bfloat(bfloat 0xR3F88, bfloat 0xR3F88, bfloat 0xR0000, i64 u0x3F90)
  call void @fused_bfloat(bfloat 0xR7F80, bfloat 0xR3F88, bfloat 0xR0080, i64 u0x7F80)

  call void @extremes(float 0.0, float -0.0, float -0.0, float 0.0)
  call void @extremes(float -0.0, float 0.0, float -0.0, float 0.0)
  call void @extremes(float 3.0, float -2.0, float -2.0, float 3.0)
  call void @extremes(float 0x7FF4000000000000, float 2.0, float 2.0, float 2.0)
  call void @extremes(float 2.0, float 0x7FF8000000000000, float 2.0, float 2.0)
  call void @least_of_any_sign(double 0x7FF4000000000000, double 2.0, i64 u0x4000000000000000)
  call void @least_of_any_sign(double 2.0, double 0x7FF4000000000000, i64 u0x4000000000000000)

  call void @filled(i64 0, i64 0)
  call void @filled(i64 3, i64 u0xabcdabcdabcd)
  call void @only_for_constants(i32 1)
  call void @latest_alloca(i64 40)

  %grown = call tailcc i64 @tail_call_grows_the_arguments(i64 8)
  call void @check(i64 %grown, i64 7)
  %swapped = call i64 @tail_call_swaps_its_copies(ptr byval(%Triple) @low, ptr byval(%Triple) @high)
  call void @check(i64 %swapped, i64 61)

  %count = load i32, ptr @checks
  call i32 (ptr, ...) @printf(ptr @total, i32 %count)
  ret i32 0
}

declare void @llvm.experimental.memset.pattern.p0.i16.i64(ptr, i16, i64, i1)
declare i64 @llvm.get.dynamic.area.offset.i64()
