; A result that goes through memory, with each kind of vector whose registers do not look like its memory.

%all = type { <4 x i8>, <4 x i1>, <1 x i8>, <16 x i1>, <3 x i7>, <2 x i63>, <2 x i128>, [12 x i64] }

@format = private constant [28 x i8] c"%x %x %x %x %x %lx %lx %lx\0A\00"
@seed = global i256 u0xF123456789ABCDEF0FEDCBA98765432113579BDF02468ACEA5C3E1F7D9B8C6D5

declare i32 @printf(ptr, ...)

define %all @make() noinline {
  %seed = load volatile i256, ptr @seed
  %bits0 = trunc i256 %seed to i32
  %vector0 = bitcast i32 %bits0 to <4 x i8>
  %with0 = insertvalue %all zeroinitializer, <4 x i8> %vector0, 0
  %bits1 = trunc i256 %seed to i4
  %vector1 = bitcast i4 %bits1 to <4 x i1>
  %with1 = insertvalue %all %with0, <4 x i1> %vector1, 1
  %bits2 = trunc i256 %seed to i8
  %vector2 = bitcast i8 %bits2 to <1 x i8>
  %with2 = insertvalue %all %with1, <1 x i8> %vector2, 2
  %bits3 = trunc i256 %seed to i16
  %vector3 = bitcast i16 %bits3 to <16 x i1>
  %with3 = insertvalue %all %with2, <16 x i1> %vector3, 3
  %bits4 = trunc i256 %seed to i21
  %vector4 = bitcast i21 %bits4 to <3 x i7>
  %with4 = insertvalue %all %with3, <3 x i7> %vector4, 4
  %bits5 = trunc i256 %seed to i126
  %vector5 = bitcast i126 %bits5 to <2 x i63>
  %with5 = insertvalue %all %with4, <2 x i63> %vector5, 5
  %bits6 = xor i256 %seed, -1
  %vector6 = bitcast i256 %bits6 to <2 x i128>
  %with6 = insertvalue %all %with5, <2 x i128> %vector6, 6
  ret %all %with6
}

define i32 @main() {
  %all = call %all @make()
  %vector0 = extractvalue %all %all, 0
  %vector1 = extractvalue %all %all, 1
  %vector2 = extractvalue %all %all, 2
  %vector3 = extractvalue %all %all, 3
  %vector4 = extractvalue %all %all, 4
  %vector5 = extractvalue %all %all, 5
  %vector6 = extractvalue %all %all, 6
  %bytes = bitcast <4 x i8> %vector0 to i32
  %flags = bitcast <4 x i1> %vector1 to i4
  %wide_flags = zext i4 %flags to i32
  %byte = bitcast <1 x i8> %vector2 to i8
  %wide_byte = zext i8 %byte to i32
  %mask = bitcast <16 x i1> %vector3 to i16
  %wide_mask = zext i16 %mask to i32
  %odd = extractelement <3 x i7> %vector4, i32 2
  %wide_odd = zext i7 %odd to i32
  %long = extractelement <2 x i63> %vector5, i32 1
  %wide_long = zext i63 %long to i64
  %words = bitcast <2 x i128> %vector6 to <4 x i64>
  %second = extractelement <4 x i64> %words, i32 1
  %last = extractelement <4 x i64> %words, i32 3
  call i32 (ptr, ...) @printf(ptr @format, i32 %bytes, i32 %wide_flags, i32 %wide_byte, i32 %wide_mask, i32 %wide_odd,
      i64 %wide_long, i64 %second, i64 %last)
  ret i32 0
}
