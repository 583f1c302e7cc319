/* The pole's controller as a whole firmware, with no C library. It simulates the cart, and reports on the serial port of
   Arm's MPS2 board.

   python ../controller/export.py out thumbv7em-none-eabihf
   arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -Os -ffreestanding -nostdlib -T board.ld -Iout \
       main.c out/libcontroller.a -lgcc -o out/firmware.elf
   qemu-system-arm -M mps2-an386 -nographic -no-reboot -kernel out/firmware.elf */
#include "controller.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SERIAL_DATA REGISTER(0x40004000)
#define SERIAL_STATE REGISTER(0x40004004)
#define SERIAL_CONTROL REGISTER(0x40004008)
#define SERIAL_DIVISOR REGISTER(0x40004010)
#define RESET_CONTROL REGISTER(0xe000ed0c)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)

/* The controller's stack, and this file's. */
static __attribute__((section(".bss.stack"), aligned(8))) char stack[CONTROLLER_STACK_BYTES + 256];
static WOOTZ_ALIGNED char scratch[CONTROLLER_SCRATCH_BYTES];

static void print(const char *text) {
  for (; *text; text++) {
    while (SERIAL_STATE & 1) {}
    SERIAL_DATA = (uint32_t)*text;
  }
}

static void print_thousandths(float number) {
  const int whole = (int)(1000.0f * (number < 0 ? -number : number) + 0.5f);
  const char digits[] = {'0' + whole / 1000 % 10, '.', '0' + whole / 100 % 10, '0' + whole / 10 % 10, '0' + whole % 10, 0};
  print(number < 0 ? "-" : " ");
  print(digits);
}

/* A real firmware would read sensors and drive a motor. These series are close enough for a pole that stays up. */
static void advance(float state[4], float force, float length) {
  const float step = 0.02f, gravity = 9.81f, cart_mass = 1.0f, pole_mass = 0.1f, square = state[2] * state[2];
  const float sine = state[2] * (1 - square / 6 * (1 - square / 20)), cosine = 1 - square / 2 * (1 - square / 12);
  const float push = force + pole_mass * sine * (length * state[3] * state[3] - gravity * cosine);
  const float acceleration = push / (cart_mass + pole_mass * sine * sine);
  state[0] += step * state[1];
  state[1] += step * acceleration;
  state[2] += step * state[3];
  state[3] += step * (gravity * sine - acceleration * cosine) / length;
}

/* Apart from `reset`, so that no float is touched before that has turned the unit on. */
static __attribute__((noinline)) void balance(void) {
  static float state[CONTROLLER_ARG_STATE_COUNT];
  float length = 0.7f, force;
  state[2] = 0.4f;
  for (int tick = 0; tick <= 500; tick++) {
    const int status = controller(state, &length, &force, scratch);
    if (status != WOOTZ_OK) {
      print(controller_message(status));
      return;
    }
    if (tick % 50 == 0) {
      print("position ");
      print_thousandths(state[0]);
      print(" m, angle ");
      print_thousandths(state[2]);
      print(" rad\r\n");
    }
    advance(state, force, length);
  }
}

static void restart(void) {
  RESET_CONTROL = 0x05fa0004;
  for (;;) {}
}

void reset(void) {
  extern volatile char zeros_start[], zeros_end[];
  for (volatile char *byte = zeros_start; byte < zeros_end; byte++) *byte = 0;
  COPROCESSOR_ACCESS |= 0xf << 20;
  __asm__ volatile("dsb\n isb");
  SERIAL_DIVISOR = 217;
  SERIAL_CONTROL = 1;
  balance();
  restart();
}

/* The first stack pointer, and where to go on a reset, an NMI and a fault. */
static __attribute__((section(".vectors"), used)) const struct {
  char *stack;
  void (*handlers[3])(void);
} vectors = {stack + sizeof stack, {reset, restart, restart}};
