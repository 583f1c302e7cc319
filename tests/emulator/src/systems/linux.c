#include <stdlib.h>
#include <unistd.h>

void run_all(void);

void put(const void *bytes, size_t count) {
  if (write(STDOUT_FILENO, bytes, count) != (ssize_t)count) exit(1);
}

int main(void) { return run_all(), 0; }
