/* The part of qemu's plugin interface that is used here. Debian ships no header for it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t plugin_id;
struct block;
struct instruction;
enum { NO_REGISTERS };

void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_atexit_cb(plugin_id, void (*)(plugin_id, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);

/* Each release of qemu accepts only some versions, so the build tries them in turn. */
int qemu_plugin_version = INTERFACE_VERSION;

/* Opens the file that an argument `name=path` names. */
static FILE *open_argument(const char *argument, const char *mode) {
  FILE *file = fopen(strchr(argument, '=') + 1, mode);
  if (!file) perror(argument), exit(1);
  return file;
}
