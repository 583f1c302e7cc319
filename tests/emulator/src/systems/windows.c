#include <stddef.h>

void run_all(void);
void *GetStdHandle(unsigned long which);
int WriteFile(void *file, const void *bytes, unsigned long count, unsigned long *written, void *overlapped);
void ExitProcess(unsigned status);

void put(const void *bytes, size_t count) {
  unsigned long written;
  if (!WriteFile(GetStdHandle(-11), bytes, count, &written, NULL)) ExitProcess(1);
}

void start(void) {
  run_all();
  ExitProcess(0);
}
