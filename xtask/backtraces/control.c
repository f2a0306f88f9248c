/* A function whose unwind table forgets that it has saved a register. The stepper must notice. */
#if defined(__x86_64__)
#define BODY "push %rbx; .cfi_adjust_cfa_offset 8; not %rbx; pop %rbx; .cfi_adjust_cfa_offset -8; ret"
#else
#define BODY "str d8, [sp, -16]!; .cfi_adjust_cfa_offset 16; fneg d8, d8; ldr d8, [sp], 16; .cfi_adjust_cfa_offset -16; ret"
#endif
__asm__(".text; .type forgetful, %function; forgetful: .cfi_startproc;" BODY "; .cfi_endproc; .size forgetful, . - forgetful");

void forgetful(void);

int main(void) {
  forgetful();
  return 0;
}
