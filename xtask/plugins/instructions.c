/* A qemu plugin that counts executed instructions. Argument: result=FILE */
#include "qemu.h"

static uint64_t executed;

static void on_block(unsigned processor, void *length) { executed += (uintptr_t)length; }

static void on_translation(plugin_id id, struct block *block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, NO_REGISTERS, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_end(plugin_id id, void *result) {
  fprintf(result, "%" PRIu64 "\n", executed);
  fclose(result);
}

int qemu_plugin_install(plugin_id id, const void *details, int count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_atexit_cb(id, on_end, open_argument(arguments[0], "w"));
  return 0;
}
