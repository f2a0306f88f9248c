; Each definition leaves a backend one sensible choice of sections, symbols, relocations and unwind words.

@data = global [6 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6], align 8
@zeroed = internal global i64 0
@byte = global i8 1
@word = global i32 1
@constant = constant [3 x i32] [i32 1, i32 2, i32 3]
@weak = weak global i64 0
@merged = linkonce_odr unnamed_addr constant i64 4
@hidden = hidden global i64 5
@common = common global [3 x i64] zeroinitializer, align 32
@"\01verbatim" = global i64 7
@own = global i64 8, section "__DATA, __own, regular, no_dead_strip"
@local = thread_local global i64 9
@zeroed_local = thread_local global i64 0
@far = external global i64
@far_local = external thread_local global i64
@near = external hidden global i64
@absent = extern_weak global i64
@pointers = constant [2 x ptr] [ptr getelementptr (i8, ptr @far, i64 16), ptr @zeroed]
@distances = global { i32, i64 } {
  i32 trunc (i64 sub (i64 ptrtoint (ptr @calls to i64), i64 ptrtoint (ptr @distances to i64)) to i32),
  i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @hidden, i64 3) to i64), i64 ptrtoint (ptr @data to i64)) }
@retained = internal global i64 6
@same = alias i64, ptr @hidden
@inner = alias i64, ptr getelementptr (i8, ptr @data, i64 8)
@llvm.used = appending global [1 x ptr] [ptr @retained], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @calls, ptr null }]

declare void @use(ptr)
declare i32 @__gxx_personality_v0(...)
declare i32 @other_personality(...)

define ptr @of_data() #0 { ret ptr @data }
define ptr @of_weak() #0 { ret ptr @weak }
define ptr @of_common() #0 { ret ptr @common }
define ptr @of_far() #0 { ret ptr @far }
define ptr @of_near() #0 { ret ptr @near }
define ptr @of_absent() #0 { ret ptr @absent }
define ptr @of_local() #0 { ret ptr @local }
define ptr @of_far_local() #0 { ret ptr @far_local }

define i64 @with_addend() #0 {
  %value = load i64, ptr getelementptr (i8, ptr @data, i64 40)
  ret i64 %value
}

define void @with_immediates() #0 {
  store volatile i8 3, ptr @byte
  store volatile i32 3, ptr @word
  ret void
}

define void @calls() #0 {
  call void @use(ptr null)
  tail call void @use(ptr null)
  ret void
}

define void @saves() #0 {
  call void asm sideeffect "", "SAVED"()
  call void @use(ptr null)
  ret void
}

define void @catches() #0 personality ptr @__gxx_personality_v0 {
  invoke void @use(ptr null) to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } catch ptr @far
  ret void
done:
  ret void
}

define void @cleans_up() #0 personality ptr @other_personality {
  invoke void @use(ptr null) to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  ret void
done:
  ret void
}

attributes #0 = { "frame-pointer"="all" }

!llvm.linker.options = !{!0}
!llvm.module.flags = !{!1, !2, !3}
!0 = !{!"-framework", !"Foundation"}
!1 = !{i32 1, !"Objective-C Image Info Version", i32 0}
!2 = !{i32 1, !"Objective-C Image Info Section", !"__DATA,__objc_imageinfo,regular,no_dead_strip"}
!3 = !{i32 1, !"Objective-C Class Properties", i32 64}
