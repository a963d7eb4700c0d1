/* Asks the GPU runtime which devices this rank really has, and compares them
 * with the ones that rankbind gave it. It needs no toolkit to build.
 *
 *   cc -o probe examples/probe.c -ldl && mpiexec -n 4 rankbind ./probe
 *
 * With --by-rank it takes only device 'local rank', as a program does that is
 * run under --gpu-visibility keep.
 *
 * Exit status: 0 if they agree, 1 if they do not, 2 if there is nothing to ask.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEVICES = 256, ADDRESS = 48 };

/* The devices' PCI addresses, in the runtime's order. The parts of one card count once. */
static char seen[MAX_DEVICES * ADDRESS];

static int by_rank = -1;

/* What rankbind gave the rank: PCI addresses, or UUIDs for MIG instances. Under WSL2 a GPU has neither. */
static const char *given;
static int taken;

static int takes(int device, int devices) { return by_rank < 0 || device == by_rank % devices; }

static void add(unsigned domain, unsigned bus, unsigned device) {
  char address[ADDRESS];
  snprintf(address, sizeof address, "%04x:%02x:%02x.0", domain, bus, device);
  if (!strstr(seen, address)) sprintf(seen + strlen(seen), "%s%s", *seen ? "," : "", address);
}

/* Adds a device under the entry that names its UUID, or the start of that. */
static int add_by_uuid(void *library, int device) {
  int (*get_uuid)(unsigned char *, int) = dlsym(library, "cuDeviceGetUuid_v2");
  unsigned char bytes[16];
  char uuid[ADDRESS] = "";
  if (!get_uuid || get_uuid(bytes, device) != 0) return 0;
  for (int i = 0; i < 16; i++) sprintf(uuid + strlen(uuid), "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
  for (const char *entry = given; *entry; entry += strspn(entry, ",")) {
    int length = strcspn(entry, ",");
    if (length > 4 && length < ADDRESS - 1 && entry[3] == '-' && strncmp(entry + 4, uuid, length - 4) == 0)
      return sprintf(seen + strlen(seen), "%s%.*s", *seen ? "," : "", length, entry);
    entry += length;
  }
  return 0;
}

/* CUDA's driver and HIP have the same three calls under different names. */
static int ask_by_ordinal(const char *file, const char *init_name, const char *count_name, const char *address_name) {
  void *library = dlopen(file, RTLD_NOW);
  if (!library) return 0;
  int (*init)(unsigned) = dlsym(library, init_name);
  int (*count)(int *) = dlsym(library, count_name);
  int (*address)(char *, int, int) = dlsym(library, address_name);
  int devices = 0;
  if (!init || !count || !address) return 0;
  if (init(0) != 0 || count(&devices) != 0) return 1;
  for (int i = 0; i < devices && i < MAX_DEVICES; i++) {
    char text[ADDRESS];
    unsigned domain, bus, device;
    if (!takes(i, devices)) continue;
    taken++;
    if (add_by_uuid(library, i)) continue;
    if (address(text, sizeof text, i) == 0 && sscanf(text, "%x:%x:%x", &domain, &bus, &device) == 3) add(domain, bus, device);
  }
  return 1;
}

static int ask_cuda(void) { return ask_by_ordinal("libcuda.so.1", "cuInit", "cuDeviceGetCount", "cuDeviceGetPCIBusId"); }

static int ask_hip(void) {
  const char *files[] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
  for (size_t i = 0; i < sizeof files / sizeof *files; i++)
    if (ask_by_ordinal(files[i], "hipInit", "hipGetDeviceCount", "hipDeviceGetPCIBusId")) return 1;
  return 0;
}

static int ask_level_zero(void) {
  enum { GPUS_ONLY = 1, PCI_PROPERTIES = 0x10008 };
  void *library = dlopen("libze_loader.so.1", RTLD_NOW);
  if (!library) return 0;
  int (*init)(int) = dlsym(library, "zeInit");
  int (*get_drivers)(uint32_t *, void **) = dlsym(library, "zeDriverGet");
  int (*get_devices)(void *, uint32_t *, void **) = dlsym(library, "zeDeviceGet");
  int (*get_pci)(void *, void *) = dlsym(library, "zeDevicePciGetPropertiesExt");
  void *driver, *devices[MAX_DEVICES];
  uint32_t drivers = 1, count = MAX_DEVICES;
  if (!init || !get_drivers || !get_devices || !get_pci) return 0;
  if (init(GPUS_ONLY) != 0 || get_drivers(&drivers, &driver) != 0 || drivers == 0 || get_devices(driver, &count, devices) != 0) return 1;
  for (uint32_t i = 0; i < count; i++) {
    struct {
      int type;
      void *next;
      uint32_t domain, bus, device, function;
      int64_t speed[2];
    } pci = {.type = PCI_PROPERTIES};
    if (takes(i, count) && get_pci(devices[i], &pci) == 0) add(pci.domain, pci.bus, pci.device);
  }
  return 1;
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    int (*ask)(void);
  } runtimes[] = {{"CUDA", ask_cuda}, {"HIP", ask_hip}, {"Level Zero", ask_level_zero}};
  given = getenv("RANKBIND_MY_GPUS");
  const char *rank = getenv("RANKBIND_MY_RANK"), *cpus = getenv("RANKBIND_MY_CPUS"), *runtime = NULL;
  if (!given || !rank || !cpus) return fputs("probe: run it under rankbind\n", stderr), 2;
  if (argc > 1 && strcmp(argv[1], "--by-rank") != 0) return fputs("usage: probe [--by-rank]\n", stderr), 2;
  if (argc > 1) by_rank = atoi(rank);

  for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes && !*seen; i++)
    if (runtimes[i].ask() && (*seen || !runtime)) runtime = runtimes[i].name;
  if (!runtime) return fputs("probe: no CUDA, HIP or Level Zero library is here; load its module\n", stderr), 2;

  int agree = strcmp(seen, given) == 0;
  if (!*given && *seen && access("/dev/dxg", F_OK) == 0) {
    /* Only their number can be compared. */
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    int listed = 1;
    for (const char *c = list; c && *c; c++) listed += *c == ',';
    agree = !list || by_rank >= 0 || listed == taken;
  }
  printf("rank %s: CPUs %s, %s has %s", rank, cpus, runtime, *seen ? seen : "no GPU");
  printf(agree ? ": right\n" : ", but rankbind gave it %s\n", *given ? given : "none");
  return !agree;
}
