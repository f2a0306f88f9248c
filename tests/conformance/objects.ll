; What shows only in an object's symbols and relocations.

; As in a relative virtual table, of a function that may be in another library.
@table = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @virtual to i64), i64 ptrtoint (ptr @table to i64)) to i32)
declare void @virtual() unnamed_addr

declare preserve_mostcc void @careful()
declare i32 @memcmp(ptr, ptr, i64)
declare void @llvm.experimental.memset.pattern.p0.i32.i64(ptr, i32, i64, i1)

define i1 @user(ptr %first, ptr %second, i64 %count) sspreq {
  call preserve_mostcc void @careful()
  call void @llvm.experimental.memset.pattern.p0.i32.i64(ptr %first, i32 7, i64 %count, i1 false)
  %order = call i32 @memcmp(ptr %first, ptr %second, i64 4) nobuiltin
  %is_equal = icmp eq i32 %order, 0
  ret i1 %is_equal
}
