/* A Slurm plugin that puts "rankbind --soft --" before each task. It needs Slurm 23.11 or later.
 *
 *   cc -shared -fPIC -o /usr/lib64/slurm/rankbind.so rankbind.c
 *   echo 'optional /usr/lib64/slurm/rankbind.so /opt/rankbind/bin/rankbind' >>/etc/slurm/plugstack.conf
 *
 * Words after the binary's path are options for it. Users opt out with --rankbind=off.
 */
#include <slurm/spank.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

SPANK_PLUGIN(rankbind, 1);

/* Batch scripts, salloc's shell and the like have step numbers from here up. */
static const uint32_t first_reserved_step = 0xfffffff0;

static int off;

static int choose(int id, const char *value, int remote) {
  off = strcmp(value, "off") == 0;
  if (off || strcmp(value, "on") == 0) return 0;
  slurm_error("--rankbind takes on or off");
  return -1;
}

int slurm_spank_init(spank_t spank, int count, char **words) {
  static struct spank_option option = {"rankbind", "on|off", "Move each task to the cores beside its GPU (default: on).", 1, 0, choose};
  spank_option_register(spank, &option);
  return 0;
}

/* It always returns 0, since a task that is not bound should still run. */
int slurm_spank_task_init(spank_t spank, int count, char **words) {
  uint32_t step = first_reserved_step, tasks = 0;
  struct stat binary;
  spank_get_item(spank, S_JOB_STEPID, &step);
  spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
  /* An MPI's daemon is the only task of its step on the node, and its ranks need all that it has. */
  if (off || step >= first_reserved_step || tasks < 2) return 0;
  if (count < 1 || stat(words[0], &binary) != 0 || !S_ISREG(binary.st_mode) || access(words[0], X_OK) != 0) return 0;

  const char *prefix[count + 2];
  prefix[0] = words[0];
  prefix[1] = "--soft";
  for (int i = 1; i < count; i++) prefix[i + 1] = words[i];
  prefix[count + 1] = "--";
  spank_prepend_task_argv(spank, count + 2, prefix);
  return 0;
}
