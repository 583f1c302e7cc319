/* Starts a Cortex-M or an AArch64 processor, and writes to qemu's standard output by semihosting. */
#include <stddef.h>
#include <stdint.h>

void run_all(void);

enum { OPEN = 0x01, WRITE = 0x05, EXIT = 0x20, STOPPED = 0x20026, FOR_WRITING = 4 };

static size_t output;
__attribute__((aligned(16))) char stack[1 << 20];

static size_t ask(size_t request, const size_t *words) {
#ifdef __aarch64__
  register size_t first __asm__("x0") = request, second __asm__("x1") = (size_t)words;
  __asm__ volatile("hlt 0xf000" : "+r"(first) : "r"(second) : "memory");
#else
  register size_t first __asm__("r0") = request, second __asm__("r1") = (size_t)words;
  __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#endif
  return first;
}

void put(const void *bytes, size_t count) { ask(WRITE, (size_t[]){output, (size_t)bytes, count}); }

void wootz_random_bytes(void *bytes, size_t count) {
  static unsigned char state;
  while (count--) ((unsigned char *)bytes)[count] = state = state * 5 + 1;
}

void fault(void) { ask(EXIT, (size_t[]){STOPPED, 1}); }

void run_and_stop(void) {
  output = ask(OPEN, (size_t[]){(size_t) ":tt", FOR_WRITING, 3});
  run_all();
  ask(EXIT, (size_t[]){STOPPED, 0});
}

/* Each turns the floating-point unit on, in a mode that takes subnormals as zero and rounds towards it. */
#ifdef __aarch64__
/* Only normal memory allows unaligned accesses, so this maps the gigabyte of RAM to itself as that. */
__attribute__((aligned(4096))) const uint64_t pages[512] = {0, 0x40000701};
__asm__(
    ".global start\nstart:\n"
    "ldr x0, =stack + (1 << 20)\n mov sp, x0\n"
    "adr x0, vectors\n msr vbar_el1, x0\n"
    "mov x0, 3 << 20\n msr cpacr_el1, x0\n isb\n"
    "mov x0, 7 << 22\n msr fpcr, x0\n"
    "mov x0, 0xff\n msr mair_el1, x0\n"
    "ldr x0, =(1 << 23) | 25\n msr tcr_el1, x0\n"
    "ldr x0, =pages\n msr ttbr0_el1, x0\n isb\n"
    "mrs x0, sctlr_el1\n orr x0, x0, 1\n msr sctlr_el1, x0\n isb\n"
    "b run_and_stop\n"
    ".balign 2048\nvectors:\n.rept 512\nb fault\n.endr\n");
#else
void start(void) {
  *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
  __asm__ volatile("dsb\n isb\n vmsr fpscr, %0" : : "r"(7 << 22));
  run_and_stop();
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {stack + sizeof stack, start, fault, fault};
#endif
