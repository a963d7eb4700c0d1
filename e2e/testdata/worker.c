/* worker NAME [OPTION...]: stands in for a program that uses a GPU. It does what its options say, in
 * their order, adds "LABEL PID" to the file NAME, and ends once there is a file NAME.done.
 *
 *   -l LABEL  name it so          -w FILE  map the file as CUDA does for a GPU that it only sees
 *   -m MIB    touch that memory   -r FILE  map it as CUDA does for a context
 *   -b N      spin N threads      -i N     start N idle threads
 *   -p CPU    pin later threads   -f       fork a child, like a data loader
 *   -a FILE   await that file     -c       keep starting threads that soon end
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <signal.h>
#include <unistd.h>

static pthread_attr_t attributes;
static void *spin(void *none) { for (;;) sched_yield(); return none; }
static void *idle(void *none) { for (;;) pause(); return none; }
static void *nap(void *none) { usleep(300000); return none; }

static void start(void *(*work)(void *), int threads) {
  for (pthread_t thread; threads-- > 0;) pthread_create(&thread, &attributes, work, NULL);
}

static void *churn(void *none) {
  for (;; usleep(20000)) start(nap, 1);
  return none;
}

static void map(size_t size, int access, int flags, int file) {
  char *memory = mmap(NULL, size, access, flags, file, 0);
  if (memory == MAP_FAILED) perror("mmap"), exit(1);
  if (file < 0) memset(memory, 1, size);
}

static void await(const char *file, int microseconds) {
  while (access(file, F_OK) != 0) usleep(microseconds);
}

int main(int count, char **words) {
  char *name = words[1], *label = "worker", done[256];
  cpu_set_t one;
  alarm(120);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 17);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  for (int option; (option = getopt(count, words, "l:w:r:m:b:i:p:a:fc")) > 0;) switch (option) {
    case 'l': label = optarg; break;
    case 'w': map(4096, PROT_WRITE, MAP_SHARED, open(optarg, O_RDWR | O_CREAT, 0666)); break;
    case 'r': map(4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(optarg, O_RDWR | O_CREAT, 0666)); break;
    case 'm': map((size_t)atoi(optarg) << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1); break;
    case 'b': start(spin, atoi(optarg)); break;
    case 'i': start(idle, atoi(optarg)); break;
    case 'c': start(churn, 1); break;
    case 'a': await(optarg, 10000); break;
    case 'f': if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), idle(NULL); break;
    case 'p': CPU_ZERO(&one); CPU_SET(atoi(optarg), &one); pthread_attr_setaffinity_np(&attributes, sizeof one, &one); break;
    default: return 2;
  }
  dprintf(open(name, O_WRONLY | O_CREAT | O_APPEND, 0666), "%s %d\n", label, getpid());
  snprintf(done, sizeof done, "%s.done", name);
  await(done, 200000);
}
