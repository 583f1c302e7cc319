#include "model.h"

int main() {
  foo::Model model;
  model.arg0(0) = -1, model.arg0(1) = 2;
  return !(model.Run() && model.result0(0) == 0 && model.result0(1) == 2);
}
