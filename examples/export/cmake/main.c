/* Fits a parabola to the heights of a thrown ball, with a model that CMake compiled. */
#include <stdio.h>

#include "least_squares.h"

int main(void) {
  static WOOTZ_ALIGNED char scratch[LEAST_SQUARES_SCRATCH_BYTES];
  const double heights[5] = {1.0, 5.775, 8.1, 7.975, 5.4};
  double powers[5][3], fit[3];
  for (int i = 0; i < 5; i++) {
    const double time = 0.5 * i;
    powers[i][0] = 1, powers[i][1] = time, powers[i][2] = time * time;
  }

  const int status = least_squares(&powers[0][0], heights, fit, scratch);
  if (status != WOOTZ_OK) {
    fprintf(stderr, "error: %s\n", least_squares_message(status));
    return 1;
  }
  printf("thrown from %.1f m at %.1f m/s, under %.1f m/s^2\n", fit[0], fit[1], -2 * fit[2]);
  return 0;
}
