/* client count|init|context: asks CUDA's driver how many devices there are, and goes on as far as the word says.
 * After init it waits for its stdin to end. With a context it first forks a child, as a data loader is, and
 * prints whether it is served by MPS too.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MPS_ENABLED = 133 };

int main(int argc, char **argv) {
  void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
  if (!cuda || argc != 2) return 2;
  int (*init)(unsigned) = dlsym(cuda, "cuInit"), (*count)(int *) = dlsym(cuda, "cuDeviceGetCount");
  int (*retain)(void **, int) = dlsym(cuda, "cuDevicePrimaryCtxRetain"), (*attribute)(int *, int, int) = dlsym(cuda, "cuDeviceGetAttribute");
  int devices = 0, mps = 0;
  if (init(0) == 0) count(&devices);
  if (strcmp(argv[1], "context") == 0) {
    if (retain(&context, 0) != 0) return 1;
    attribute(&mps, MPS_ENABLED, 0);
    if (fork() == 0) getchar(), _exit(0);
  }
  dprintf(1, "devices=%d mps=%d\n", devices, mps);
  if (strcmp(argv[1], "count") != 0) getchar();
}
