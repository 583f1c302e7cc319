/* Makes the plain call of ./libf.so with buffers of the sizes that it is given, the first of them filled
   from the file `arguments`. It writes all but the last, which is scratch. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function ignores the arguments past its own, so one call serves every library. */
#define FOUR(b) *(b), *(b + 1), *(b + 2), *(b + 3)
#define SIXTEEN(b) FOUR(b), FOUR(b + 4), FOUR(b + 8), FOUR(b + 12)
#define SIXTY_FOUR(b) SIXTEEN(b), SIXTEEN(b + 16), SIXTEEN(b + 32), SIXTEEN(b + 48)

int main(int argc, char **argv) {
  void *buffers[128] = {0}, *library = dlopen("./libf.so", RTLD_NOW);
  FILE *arguments = fopen("arguments", "rb");
  if (!library || !arguments || argc > 128) return fprintf(stderr, "cannot start: %s\n", dlerror()), 1;
  for (int i = 1; i < argc; i++) {
    buffers[i - 1] = aligned_alloc(64, atol(argv[i]));
    /* Results and scratch start as NaNs, which show if they are read or left. */
    memset(buffers[i - 1], 0xff, atol(argv[i]));
    if (fread(buffers[i - 1], 1, atol(argv[i]), arguments) == 0 && ferror(arguments)) return 1;
  }
  int status = ((int (*)())dlsym(library, "f"))(SIXTY_FOUR(buffers), SIXTY_FOUR(buffers + 64));
  if (status != 0) return fprintf(stderr, "status %d\n", status), 1;
  for (int i = 1; i < argc - 1; i++) fwrite(buffers[i - 1], 1, atol(argv[i]), stdout);
  return 0;
}
